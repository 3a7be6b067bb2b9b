#include "tickwire/wire/archive.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>

#include "wire/exactly.h"
#include "wire/quantise.h"
#include "wire/zigzag.h"

namespace tickwire {
namespace {

const char* describe(WireError error) {
  switch (error) {
    case WireError::none:
      break;
    case WireError::too_long:
      return "the message does not fit its buffer";
    case WireError::cut_short:
      return "the message ends too early";
    case WireError::trailing_bytes:
      return "the message has bytes left over";
    case WireError::too_deep:
      return "the message nests too deeply";
    case WireError::too_much_memory:
      return "the message asks for more memory than its size allows";
    case WireError::out_of_range:
      return "a value is outside its declared range";
    case WireError::not_a_number:
      return "a value with a precision or a range is NaN, or a rotation is zero";
    case WireError::bad_options:
      return "the options do not suit the type: a precision is positive and needs a number, "
             "vector, rotation or pose, a range runs from low to high, and an enum needs one";
    case WireError::misplaced_option:
      return "owner_reads, owner_writes, server_writes and manual cannot apply inside an item or a "
             "value that is sent whole: give them to the whole field";
  }
  return "";
}

template <typename Real>
std::pair<Real, Real> bounds(const Range& range) {
  return {static_cast<Real>(range.low), static_cast<Real>(range.high)};
}

unsigned component_bits(const RotationQuantiser& quantiser) {
  return static_cast<unsigned>(std::bit_width(2 * static_cast<std::uint32_t>(quantiser.scale())));
}

}  // namespace

bool detail::PressFilter::filter(bool pressed) {
  constexpr std::uint32_t kLast = 1U << 31U;
  pressed = (pressed && !muted) || (carried & next & ~kLast) != 0;
  if (pressed) seen |= next;
  if (next != kLast) next <<= 1U;
  return pressed;
}

void detail::BitArchiveState::fail(WireError error) {
  if (error_ != WireError::none) return;
  error_ = error;
  failed_field_ = field_;
}

absl::Status detail::BitArchiveState::status() const {
  if (error_ == WireError::none) return absl::OkStatus();
  std::string message = describe(error_);
  if (failed_field_ != nullptr) message += " (field " + quote(failed_field_) + ")";
  return error_ == WireError::too_long ? absl::ResourceExhaustedError(message)
                                       : absl::InvalidArgumentError(message);
}

bool detail::BitArchiveState::check_real_options(const FieldOptions& options) {
  const bool good =
      Quantiser<float>::accepts(options.step) && options.range.low <= options.range.high;
  if (!good) fail(WireError::bad_options);
  return good;
}

void BitOutputArchive::add_outline(const char* kind, std::size_t bits,
                                   const FieldOptions& options) {
  std::string& text = outline->emplace_back(kind);
  if (bits != 0) absl::StrAppend(&text, bits);
  if (options.range.declared()) {
    absl::StrAppend(&text, " from ", exactly(options.range.low), " to ",
                    exactly(options.range.high));
  }
  if (options.step != 0) absl::StrAppend(&text, " by ", exactly(options.step));
}

void BitOutputArchive::outline_run(const char* kind, std::size_t bits, std::size_t count) {
  for (; count > 0; --count) add_outline(kind, bits, {});
}

void BitOutputArchive::outline_absent(const std::type_info* holder,
                                      absl::FunctionRef<void(BitOutputArchive&)> save) {
  for (const BitOutputArchive* level = this; holder != nullptr && level != nullptr;
       level = level->outer_) {
    if (level->holder_ != nullptr && *level->holder_ == *holder) return;
  }
  // A writer counts the bits that do not fit.
  BitOutputArchive inner({});
  inner.clamps = inner.outlines_absent = true;
  inner.outline = outline;
  inner.outer_ = this;
  inner.holder_ = holder;
  save(inner);
  add_outline("one item in bits: ", inner.bits_.bit_count(), {});
}

void BitOutputArchive::out_of_range() {
  clamped = true;
  if (!clamps) fail(WireError::out_of_range);
}

template <typename Real>
void BitOutputArchive::code_real(Real value, const FieldOptions& options) {
  if (!check_real_options(options)) return;
  if (outline != nullptr && (options.step != 0 || options.range.declared())) {
    add_outline("number", 0, options);
  }
  const auto [low, high] = bounds<Real>(options.range);
  if ((options.step != 0 || options.range.declared()) && !(value >= low && value <= high)) {
    if (std::isnan(value)) return fail(WireError::not_a_number);
    out_of_range();
    value = std::clamp(value, low, high);
  }
  const Quantiser<Real> quantiser(options.step);
  if (quantiser.lossless()) {
    (*this)(value);
  } else if (options.range.declared()) {
    const auto allowed = Interval::of(quantiser.encode(low), quantiser.encode(high));
    bits_.write_wide(static_cast<std::uint64_t>(quantiser.encode(value)) - allowed.low,
                     allowed.bits());
  } else {
    bits_.write_varint(zigzag<64>(static_cast<std::uint64_t>(quantiser.encode(value))));
  }
}

template <typename Real>
void BitInputArchive::code_real(Real& value, const FieldOptions& options) {
  using Code = typename Quantiser<Real>::Code;
  if (!check_real_options(options)) return;
  const auto [low, high] = bounds<Real>(options.range);
  const Quantiser<Real> quantiser(options.step);
  if (quantiser.lossless()) {
    (*this)(value);
    if (!options.range.declared()) return;
  } else if (options.range.declared()) {
    const auto allowed = Interval::of(quantiser.encode(low), quantiser.encode(high));
    const std::uint64_t offset = bits().read_wide(allowed.bits());
    if (offset > allowed.span) fail(WireError::out_of_range);
    // An end of the range need not be a whole number of steps.
    value = std::clamp(quantiser.decode(static_cast<Code>(allowed.low + offset)), low, high);
  } else {
    value = quantiser.decode(static_cast<Code>(unzigzag(bits().read_varint())));
  }
  if (!(value >= low && value <= high)) {
    fail(std::isnan(value) ? WireError::not_a_number : WireError::out_of_range);
    value = std::clamp(Real{0}, low, high);
  }
}

template void BitOutputArchive::code_real(float, const FieldOptions&);
template void BitOutputArchive::code_real(double, const FieldOptions&);
template void BitInputArchive::code_real(float&, const FieldOptions&);
template void BitInputArchive::code_real(double&, const FieldOptions&);

void BitOutputArchive::code_rotation(const glm::quat& value, double step) {
  if (!check_real_options({.step = step})) return;
  if (step < RotationQuantiser::kMinStep) {
    (*this)(value);
    return;
  }
  const RotationQuantiser quantiser(step);
  if (outline != nullptr) add_outline("quaternion", 0, {.step = step});
  RotationCode code = kIdentityCode;
  if (!quantiser.encode(parts_of(value), code)) fail(WireError::not_a_number);
  bits_.write(static_cast<std::uint32_t>(code[0]), 2);
  for (int i = 1; i < 4; ++i) {
    bits_.write(static_cast<std::uint32_t>(code[i] + quantiser.scale()), component_bits(quantiser));
  }
}

void BitInputArchive::code_rotation(glm::quat& value, double step) {
  if (!check_real_options({.step = step})) return;
  if (step < RotationQuantiser::kMinStep) {
    (*this)(value);
    return;
  }
  const RotationQuantiser quantiser(step);
  RotationCode code = {static_cast<std::int32_t>(bits().read(2))};
  std::int64_t square = 0;
  for (int i = 1; i < 4; ++i) {
    code[i] = static_cast<std::int32_t>(bits().read(component_bits(quantiser))) - quantiser.scale();
    square += std::int64_t{code[i]} * code[i];
  }
  if (square > std::int64_t{quantiser.scale()} * quantiser.scale()) {
    fail(bits_.failed() ? WireError::cut_short : WireError::out_of_range);
    code = kIdentityCode;
  }
  value = quat_of(quantiser.decode(code));
}

absl::StatusOr<MutableBytes> BitOutputArchive::finish() {
  if (bits_.overflowed()) fail(WireError::too_long);
  if (error() != WireError::none) return status();
  return bits_.finish();
}

std::uint64_t BitInputArchive::admit(std::uint64_t count) {
  if (count > bits().bits_left()) {
    fail(WireError::cut_short);
  } else if (count > memory_left_ / item_bytes_) {
    fail(WireError::too_much_memory);
  }
  if (error() != WireError::none) return 0;
  memory_left_ -= count * item_bytes_;
  return count;
}

absl::Status BitInputArchive::finish() {
  if (bits_.failed()) fail(WireError::cut_short);
  if (bits_.bits_left() >= 8) fail(WireError::trailing_bytes);
  return status();
}

}  // namespace tickwire
