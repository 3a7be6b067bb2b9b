#include "c_api/boundary.h"

#include <array>

#include "tickwire/world/entity.h"

namespace tickwire::c_api {
namespace {

/// Of a fixed size, so that noting a failure cannot fail, and a thread's end has nothing to free.
struct LastError {
  tw_status code = TW_OK;
  std::array<char, 2048> message{};
};

constinit thread_local LastError last_error;

tw_status note_error(tw_status code, std::initializer_list<std::string_view> parts) {
  // Apart at first, since a part may be the message before.
  decltype(LastError::message) text;
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.copy(&text[size], text.size() - 1 - size);
  text[size] = '\0';
  std::copy_n(text.begin(), size + 1, last_error.message.begin());
  last_error.code = code;
  return code;
}

tw_status known_code(int code) {
  return code >= TW_OK && code <= TW_UNAUTHENTICATED ? code : tw_status{TW_UNKNOWN};
}

}  // namespace

tw_status publish(const absl::Status& status) noexcept {
  if (status.ok()) return TW_OK;
  return note_error(known_code(status.raw_code()),
                    {{status.message().data(), status.message().size()}});
}

tw_status publish_exception(const char* function) noexcept {
  const auto note = [&](tw_status code, const char* what) {
    return note_error(code, {function, ": ", what});
  };
  try {
    throw;
  } catch (const Failure& failure) {
    return note(known_code(static_cast<int>(failure.code)), failure.what());
  } catch (const UsageError& mistake) {
    return note(TW_FAILED_PRECONDITION, mistake.what());
  } catch (const std::bad_alloc&) {
    return note(TW_RESOURCE_EXHAUSTED, "there is no memory left");
  } catch (const std::exception& error) {
    return note(TW_INTERNAL, error.what());
  } catch (...) {
    return note(TW_INTERNAL, "a callback threw an exception");
  }
}

void forget_error() {
  last_error.code = TW_OK;
  last_error.message[0] = '\0';
}

absl::Status status_from(tw_status code) {
  if (code == TW_OK) return absl::OkStatus();
  const auto known = static_cast<absl::StatusCode>(known_code(code));
  if (code == last_error.code) return {known, last_error.message.data()};
  return {known, absl::StatusCodeToString(known)};
}

Duration duration_from(double seconds, const char* name, Duration otherwise) {
  if (!(seconds >= 0)) refuse(name, " is ", seconds, ": give 0 or more");
  if (seconds == 0) return otherwise;
  // Thirty years, which can still be added to a time.
  return from_seconds(std::min(seconds, 1e9));
}

std::string text_from(const char* text, std::string_view otherwise) {
  return std::string(text != nullptr ? text : otherwise);
}

Bytes bytes_from(const void* data, std::size_t size, const char* name) {
  if (data == nullptr && size != 0) refuse(name, " is null, with a size of ", size);
  return {static_cast<const std::byte*>(data), size};
}

void check_size_tag(std::size_t size, const char* name) {
  if (size >= sizeof(std::size_t) && size <= 4096 && size % alignof(std::size_t) == 0) return;
  refuse("the size of a ", name, " is ", size, ": set it to sizeof(", name, ")");
}

void check_unused(Bytes bytes, const char* name) {
  if (std::ranges::all_of(bytes, [](std::byte each) { return each == std::byte{0}; })) return;
  refuse("a ", name, " sets a member that version " TICKWIRE_VERSION,
         " does not know: zero the struct first, or use a newer library");
}

}  // namespace tickwire::c_api

tw_status tw_error_code() { return tickwire::c_api::last_error.code; }
const char* tw_error_message() { return tickwire::c_api::last_error.message.data(); }

tw_status tw_fail(tw_status code, const char* message) {
  return tickwire::c_api::note_error(code, {message != nullptr ? message : ""});
}

const char* tw_version() { return TICKWIRE_VERSION; }
