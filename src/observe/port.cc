#include "observe/port.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "io/threads.h"
#include "io/udp.h"

namespace tickwire::observe {
namespace {

constexpr std::size_t kWorkers = 6;
/// For a whole request, and for each step of progress in reading a response.
constexpr Duration kPeerPatience = std::chrono::seconds(10);
constexpr std::size_t kMaxUnsentBytes = std::size_t{128} << 20U;

constexpr std::string_view kHeadTooLong =
    "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\n\r\n"
    "the request line and its headers may take 8192 bytes\n";

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

void become_background_thread(std::string_view name) {
  become_helper_thread(name);
  // On Linux this is the thread's own priority, and not that of the process.
  ::setpriority(PRIO_PROCESS, 0, std::min(::getpriority(PRIO_PROCESS, 0) + 10, 19));
}

absl::StatusOr<std::unique_ptr<Port>> Port::open(const Address& address, Responder responder) {
  std::unique_ptr<Port> port(new Port(std::move(responder)));
  if (absl::Status status = port->listen(address); !status.ok()) return status;
  Port& own = *port;
  own.threads_.emplace_back([&own] { own.carry(); });
  for (std::size_t i = 0; i < kWorkers; ++i) own.threads_.emplace_back([&own] { own.work(); });
  return port;
}

Port::~Port() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  changed_.notify_all();
  doorbell_.ring();
  for (std::thread& thread : threads_) thread.join();
}

absl::Status Port::listen(const Address& address) {
  const std::string action = "cannot open the admin port on " + address.to_string();
  const int family = address.ip.is_v4() ? AF_INET : AF_INET6;
  listener_ = Descriptor(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!listener_.is_open() || !doorbell_.open()) return system_failure(action, errno);
  const int on = 1;
  const int off = 0;
  ::setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (family == AF_INET6)
    ::setsockopt(listener_.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  SystemAddress name{};
  socklen_t length = to_system(address, family, name);
  if (::bind(listener_.get(), &name.any, length) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener_.get(), &name.any, &length) != 0) {
    return system_failure(action, errno);
  }
  address_ = from_system(name);
  return absl::OkStatus();
}

void Port::carry() {
  using Step = Visit::Step;
  become_background_thread("tickwire-admin");
  std::vector<pollfd> watched;
  while (!closed_) {
    const bool accepting = std::chrono::steady_clock::now() >= accepts_from_;
    watched.clear();
    for (const std::unique_ptr<Visit>& visit : visits_) {
      const Step step = visit->step;
      watched.push_back({.fd = step == Step::answering ? -1 : visit->socket.get(),
                         .events = static_cast<short>(step == Step::writing ? POLLOUT : POLLIN)});
    }
    watched.push_back({.fd = doorbell_.descriptor(), .events = POLLIN});
    watched.push_back({.fd = accepting ? listener_.get() : -1, .events = POLLIN});
    ::poll(watched.data(), watched.size(), visits_.empty() && accepting ? -1 : 250);
    doorbell_.silence();
    const Instant now = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      if (watched[i].revents == 0) continue;
      visits_[i]->step == Step::writing ? write(*visits_[i], now) : read(*visits_[i]);
    }
    drop_laggards(now);
    if (watched.back().revents != 0) accept(now);
  }
}

// One at a time, so that each newcomer is read before many more can push it out.
void Port::accept(Instant now) {
  Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket.is_open()) {
    // Out of descriptors, the listener stays readable.
    if (!would_block() && errno != ECONNABORTED)
      accepts_from_ = now + std::chrono::milliseconds(250);
    return;
  }
  if (visits_.size() == kMaxVisits) {
    // Those who have yet to ask for anything go first.
    const auto oldest = std::ranges::min_element(visits_, {}, [](const auto& visit) {
      const Visit::Step step = visit->step;
      return step == Visit::Step::answering ? 2 : int{step == Visit::Step::writing};
    });
    if ((*oldest)->step == Visit::Step::answering) return;
    visits_.erase(oldest);
  }
  Visit& visit = *visits_.emplace_back(std::make_unique<Visit>());
  visit.socket = std::move(socket);
  visit.deadline = now + kPeerPatience;
}

void Port::read(Visit& visit) {
  using Step = Visit::Step;
  std::array<char, kMaxHeadBytes> buffer;
  const ssize_t size = ::recv(visit.socket.get(), buffer.data(), buffer.size(), 0);
  if (size == 0 || (size < 0 && !would_block())) visit.step = Step::over;
  if (size <= 0 || visit.step != Step::reading) return;
  visit.bytes.append(buffer.data(), static_cast<std::size_t>(size));
  const std::size_t end = std::min(visit.bytes.find("\r\n\r\n"), visit.bytes.find("\n\n"));
  if (end < kMaxHeadBytes) {
    visit.bytes.resize(end);
    visit.bytes += "\r\n\r\n";
    visit.step = Step::answering;
    const std::scoped_lock lock(mutex_);
    unanswered_.push_back(&visit);
    changed_.notify_one();
  } else if (visit.bytes.size() >= kMaxHeadBytes) {
    visit.bytes = kHeadTooLong;
    visit.step = Step::writing;
  }
}

void Port::write(Visit& visit, Instant now) {
  const ssize_t size = ::send(visit.socket.get(), visit.bytes.data() + visit.written,
                              visit.bytes.size() - visit.written, MSG_NOSIGNAL);
  if (size < 0) {
    if (!would_block()) visit.step = Visit::Step::over;
    return;
  }
  visit.written += static_cast<std::size_t>(size);
  visit.deadline = now + kPeerPatience;
  if (visit.written < visit.bytes.size()) return;
  std::string().swap(visit.bytes);
  ::shutdown(visit.socket.get(), SHUT_WR);
  visit.step = Visit::Step::parting;
}

void Port::drop_laggards(Instant now) {
  using Step = Visit::Step;
  std::size_t unsent = 0;
  for (std::size_t left = visits_.size(); left > 0; --left) {
    Visit& each = *visits_[left - 1];
    const Step step = each.step;
    if (step == Step::answering) continue;
    if (now > each.deadline || (step == Step::writing && unsent > kMaxUnsentBytes)) {
      each.step = Step::over;
    }
    unsent += each.bytes.size();
  }
  std::erase_if(visits_, [](const auto& visit) { return visit->step == Step::over; });
}

void Port::work() {
  become_background_thread("tickwire-http");
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !unanswered_.empty(); });
    if (closed_) return;
    Visit& visit = *unanswered_.front();
    unanswered_.pop_front();
    lock.unlock();
    try {
      visit.bytes = responder_(visit.bytes);
    } catch (...) {
      visit.bytes = "HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\n\r\n";
    }
    visit.deadline = std::chrono::steady_clock::now() + kPeerPatience;
    visit.step = Visit::Step::writing;
    doorbell_.ring();
  }
}

}  // namespace tickwire::observe
