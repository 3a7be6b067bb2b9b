#pragma once

namespace tickwire {

/// Makes small differences of either sign small numbers. It takes unsigned words, or vectors of
/// 32-bit ones.
template <unsigned Bits = 32, typename Word>
Word zigzag(Word difference) {
  return (difference << 1U) ^ (Word{} - (difference >> (Bits - 1)));
}
template <typename Word>
Word unzigzag(Word folded) {
  return (folded >> 1U) ^ (Word{} - (folded & 1U));
}

}  // namespace tickwire
