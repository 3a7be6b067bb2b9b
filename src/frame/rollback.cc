// A saved state is the tick, then a size and that many bytes for each module. It never leaves the
// process, so its numbers are in the machine's own byte order.

#include <absl/strings/str_cat.h>

#include <cstdint>
#include <cstring>
#include <optional>

#include "tickwire/base/report.h"
#include "tickwire/frame/frame_loop.h"

namespace tickwire {
namespace {

using Word = std::uint64_t;

std::optional<Word> take_word(Bytes& rest) {
  if (rest.size() < sizeof(Word)) return std::nullopt;
  Word word = 0;
  std::memcpy(&word, rest.data(), sizeof(Word));
  rest = rest.subspan(sizeof(Word));
  return word;
}

std::optional<Bytes> take_section(Bytes& rest) {
  const std::optional<Word> size = take_word(rest);
  if (!size.has_value() || *size > rest.size()) return std::nullopt;
  const Bytes section = rest.first(static_cast<std::size_t>(*size));
  rest = rest.subspan(section.size());
  return section;
}

std::optional<std::size_t> count_sections(Bytes rest) {
  std::size_t sections = 0;
  for (; !rest.empty(); ++sections) {
    if (!take_section(rest).has_value()) return std::nullopt;
  }
  return sections;
}

void put_word(std::vector<std::byte>& out, std::size_t offset, Word word) {
  std::memcpy(&out.at(offset), &word, sizeof(Word));
}

}  // namespace

absl::Status FrameLoop::save(std::vector<std::byte>& out) const {
  return save_first(modules_.size(), out);
}

absl::Status FrameLoop::save_first(std::size_t modules, std::vector<std::byte>& out) const {
  out.assign(sizeof(Word), std::byte{});
  put_word(out, 0, static_cast<Word>(tick_));
  try {
    for (const Module* module : std::span(modules_).first(modules)) {
      const std::size_t start = out.size() + sizeof(Word);
      out.resize(start);
      module->save(out);
      if (out.size() < start) {
        out.clear();
        return absl::InternalError("a module's save removed bytes: it must only append");
      }
      put_word(out, start - sizeof(Word), out.size() - start);
    }
  } catch (...) {
    out.clear();
    return current_exception_status("a module's save");
  }
  return absl::OkStatus();
}

absl::Status FrameLoop::restore(Bytes saved) {
  Bytes rest = saved;
  const std::optional<Word> tick = take_word(rest);
  const std::optional<std::size_t> sections = count_sections(rest);
  if (!tick.has_value() || !sections.has_value()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "these ", saved.size(), " bytes are not a saved state: pass all that save wrote"));
  }
  if (*sections != modules_.size()) {
    return absl::FailedPreconditionError(absl::StrCat("the state is of ", *sections,
                                                      " modules and the loop has ", modules_.size(),
                                                      ": save again after adding a module"));
  }
  // Nothing can fail after the last module, so its state needs no copy.
  absl::Status status = save_first(modules_.empty() ? 0 : modules_.size() - 1, undo_);
  if (!status.ok()) return status;
  std::size_t restored = 0;
  status = restore_first(modules_.size(), saved, restored);
  if (status.ok()) return status;
  const absl::Status undone = restore_first(restored, undo_, restored);
  if (undone.ok()) return status;
  return absl::DataLossError(absl::StrCat(status.message(),
                                          "; and then a module refused the state "
                                          "that it had just saved: ",
                                          undone.message()));
}

absl::Status FrameLoop::restore_first(std::size_t modules, Bytes saved, std::size_t& restored) {
  tick_ = static_cast<Tick>(take_word(saved).value_or(0));
  try {
    for (restored = 0; restored < modules; ++restored) {
      absl::Status status = modules_[restored]->restore(take_section(saved).value_or(Bytes()));
      if (!status.ok()) return status;
    }
  } catch (...) {
    return current_exception_status("a module's restore");
  }
  return absl::OkStatus();
}

}  // namespace tickwire
