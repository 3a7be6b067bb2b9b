#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstring>

#include "io/resolve.h"
#include "io/system_address.h"
#include "tickwire/base/report.h"
#include "tickwire/io/socket.h"

namespace tickwire {
namespace {

// A mistyped IP address is no name. The system would ask DNS about it, or read "1.2.3" as 1.2.0.3.
bool is_host_name(std::string_view host) {
  const auto allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return std::ranges::all_of(host, allowed) &&
         host.find_first_not_of("0123456789.") != std::string_view::npos;
}

absl::StatusOr<Address> parse_port(std::string_view host_and_port) {
  return Address::parse("[::]" + std::string(host_and_port.substr(host_and_port.rfind(':'))));
}

// One family may be broken all through, so the other gets every second place.
void alternate_families(std::vector<Address>& addresses) {
  for (auto last = addresses.begin(); last != addresses.end(); ++last) {
    const auto other = std::find_if(last + 1, addresses.end(), [&](const Address& address) {
      return address.ip.is_v4() != last->ip.is_v4();
    });
    if (other != addresses.end()) std::rotate(last + 1, other, other + 1);
  }
}

}  // namespace

absl::StatusOr<Backend> parse_backend(std::string_view name) {
  if (name == "auto") return Backend::automatic;
  if (name == "uring") return Backend::uring;
  if (name == "epoll") return Backend::epoll;
  if (name == "portable") return Backend::portable;
  return absl::InvalidArgumentError("there is no I/O back end " + quote(name) +
                                    "; choose auto, uring, epoll or portable");
}

bool names_a_host(std::string_view host_and_port) {
  const std::size_t colon = host_and_port.rfind(':');
  return colon != std::string_view::npos && is_host_name(host_and_port.substr(0, colon)) &&
         parse_port(host_and_port).ok();
}

absl::StatusOr<std::vector<Address>> resolve_all(std::string_view host_and_port) {
  if (!names_a_host(host_and_port)) {
    // The port is checked first, so a name with a faulty port gets a complaint about the port.
    const absl::StatusOr<Address> literal = Address::parse(host_and_port);
    if (!literal.ok()) return literal.status();
    return std::vector{*literal};
  }
  const std::string host(host_and_port.substr(0, host_and_port.rfind(':')));
  start_networking();
  addrinfo hints{};
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::NotFoundError("cannot find the host " + quote(host) + ": " +
                               ::gai_strerror(error) + "; check the name, or give an IP address");
  }
  const absl::Cleanup release = [found] { ::freeaddrinfo(found); };
  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SystemAddress name{};
    std::memcpy(&name, entry->ai_addr, std::min<std::size_t>(entry->ai_addrlen, sizeof name));
    const Address address{from_system(name).ip, parse_port(host_and_port)->port};
    if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
  }
  alternate_families(addresses);
  return addresses;
}

absl::StatusOr<Address> resolve(std::string_view host_and_port) {
  const absl::StatusOr<std::vector<Address>> all = resolve_all(host_and_port);
  if (!all.ok()) return all.status();
  const auto v4 = std::ranges::find_if(*all, [](const Address& one) { return one.ip.is_v4(); });
  return v4 != all->end() ? *v4 : all->front();
}

}  // namespace tickwire
