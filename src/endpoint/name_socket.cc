#include "endpoint/name_socket.h"

#include <algorithm>
#include <thread>

#include "io/resolve.h"
#include "tickwire/base/report.h"

namespace tickwire::endpoint {

Lookup::Lookup(std::string host_and_port) {
  try {
    std::thread([shared = shared_, name = std::move(host_and_port)] {
      Result result = resolve_all(name);
      const std::scoped_lock lock(shared->mutex);
      shared->result = std::move(result);
    }).detach();
  } catch (...) {
    shared_->result = current_exception_status("starting to look up the server's name");
  }
}

std::optional<Lookup::Result> Lookup::result() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->result;
}

absl::Status NameSocket::add(const Address& server) {
  auto socket = open_client_socket(server);
  if (!socket.ok()) return socket.status();
  candidates_.push_back({server, *std::move(socket)});
  return absl::OkStatus();
}

void NameSocket::keep_only(const Address& server) {
  std::erase_if(candidates_, [&](const Candidate& other) { return other.server != server; });
  kept_ = candidates_.front().socket.get();
  // An interrupt that came just before had no socket to go to.
  interrupt();
}

MutableBytes NameSocket::reserve() {
  Socket* const kept = kept_;
  return kept != nullptr ? kept->reserve() : MutableBytes(staged_);
}

void NameSocket::commit(const Path& path, std::size_t size) {
  if (Socket* const kept = kept_) return kept->commit(path, size);
  const auto found = std::ranges::find(candidates_, path.remote, &Candidate::server);
  if (found == candidates_.end()) return;
  std::copy_n(staged_.begin(), size, found->socket->reserve().begin());
  found->socket->commit(path, size);
}

std::size_t NameSocket::receive(DatagramHandler handler) {
  std::size_t count = 0;
  for (const Candidate& candidate : candidates_) count += candidate.socket->receive(handler);
  return count;
}

void NameSocket::flush() {
  for (const Candidate& candidate : candidates_) candidate.socket->flush();
}

void NameSocket::wait(Instant deadline, Wake wake) {
  if (Socket* const kept = kept_) return kept->wait(deadline, wake);
  // There is no one thing to wait on yet, and this lasts only until the handshake.
  constexpr Duration kNap = std::chrono::milliseconds(2);
  flush();
  const Instant start = now();
  if (deadline > start) std::this_thread::sleep_for(std::min(deadline - start, kNap));
}

Instant NameSocket::prepare_wait(Instant deadline, Wake wake) {
  Socket* const kept = kept_;
  return kept != nullptr ? kept->prepare_wait(deadline, wake)
                         : Socket::prepare_wait(deadline, wake);
}

std::optional<NativeHandle> NameSocket::descriptor() const {
  const Socket* const kept = kept_;
  return kept != nullptr ? kept->descriptor() : std::nullopt;
}

void NameSocket::interrupt() {
  if (Socket* const kept = kept_) kept->interrupt();
}

Instant NameSocket::now() const { return std::chrono::steady_clock::now(); }

Address NameSocket::local_address() const {
  return candidates_.empty() ? Address{} : candidates_.front().socket->local_address();
}

SocketCounters NameSocket::counters() const {
  return candidates_.empty() ? SocketCounters{} : candidates_.front().socket->counters();
}

}  // namespace tickwire::endpoint
