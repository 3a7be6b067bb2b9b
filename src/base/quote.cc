#include <absl/strings/escaping.h>

#include <algorithm>
#include <bit>

#include "tickwire/base/report.h"

namespace tickwire {
namespace {

/// The length of the UTF-8 character at the start. Zero if there is none, or if it is one that a
/// terminal obeys or that breaks or reorders a line.
std::size_t harmless_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (length == 0) return 1;
  if (length == 1 || length > std::min<std::size_t>(4, text.size())) return 0;
  std::uint32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t at = 1; at < length; ++at) {
    if (byte(at) >> 6U != 2) return 0;
    code = (code << 6U) | (byte(at) & 0x3fU);
  }
  const auto within = [&](std::uint32_t low, std::uint32_t high) {
    return code >= low && code <= high;
  };
  const std::uint32_t least = length == 2 ? 0xa0 : (length == 3 ? 0x800 : 0x10000);
  const bool harmful = within(0x2028, 0x202e) || within(0x2066, 0x2069) || within(0xd800, 0xdfff);
  return within(least, 0x10ffff) && !harmful ? length : 0;
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxBytes = 400;
  const std::string_view shown = text.substr(0, kMaxBytes);
  std::string quoted = absl::Utf8SafeCEscape({shown.data(), shown.size()});
  for (std::size_t at = 0, length = 0; at < quoted.size(); at += length) {
    length = harmless_length(std::string_view(quoted).substr(at));
    if (length == 0) quoted.replace(at, 1, absl::CEscape(quoted.substr(at, 1)));
  }
  return '"' + quoted + (shown.size() < text.size() ? "\"..." : "\"");
}

}  // namespace tickwire
