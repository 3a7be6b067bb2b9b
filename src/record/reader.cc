#include "record/reader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

namespace tickwire::recording {
namespace {

absl::Status damaged_at(std::uint64_t offset) {
  return absl::DataLossError(absl::StrCat("it is damaged in the chunk at byte ", offset));
}

absl::Status no_whole_tick() {
  return absl::DataLossError("it was cut short before its first whole tick");
}

}  // namespace

absl::StatusOr<std::unique_ptr<std::istream>> Reader::open_file(const std::string& path) {
  std::error_code error;
  // A pipe cannot seek, and opening one could wait for ever.
  if (!std::filesystem::is_regular_file(path, error)) {
    return error ? absl::NotFoundError(error.message())
                 : absl::InvalidArgumentError("it is not a regular file");
  }
  std::unique_ptr<std::istream> file = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*file) return absl::UnavailableError(std::generic_category().message(errno));
  return file;
}

absl::StatusOr<std::unique_ptr<Reader>> Reader::open(std::unique_ptr<std::istream> stream,
                                                     std::size_t max_state_bytes) {
  const std::streamoff size =
      stream == nullptr ? -1 : std::streamoff(stream->seekg(0, std::ios::end).tellg());
  if (size < 0) return absl::InvalidArgumentError("its stream is not open, or cannot seek");
  std::unique_ptr<Reader> reader(new Reader(std::move(stream)));
  reader->size_ = static_cast<std::uint64_t>(size);
  if (absl::Status status = reader->read_start(); !status.ok()) return status;
  reader->last_ = reader->find_last_signpost();
  reader->find_end();
  reader->decoder_.emplace(reader->header_, std::min(max_state_bytes, kMaxRecordedStateBytes),
                           reader->size_);
  return reader;
}

bool Reader::read_at(std::uint64_t offset, MutableBytes into) {
  if (offset > size_ || into.size() > size_ - offset) return false;
  if (offset != position_) {
    stream_->clear();
    stream_->seekg(static_cast<std::streamoff>(offset));
  }
  const bool read = !stream_->read(reinterpret_cast<char*>(into.data()), std::ssize(into)).fail();
  position_ = read ? offset + into.size() : UINT64_MAX;
  return read;
}

Reader::Found Reader::load(std::uint64_t offset, std::optional<ChunkKind> only) {
  chunk_offset_ = offset;
  std::array<std::byte, kChunkHeadBytes> head{};
  // After a power cut, what had not reached the disk may read as zeros.
  if (!read_at(offset, head) || head[0] == std::byte{0}) return Found::cut_short;
  const auto found = static_cast<ChunkKind>(head[0]);
  const std::size_t size = BitReader(Bytes(head).subspan(1)).read(32);
  const std::optional<std::size_t> limit = size_limit(found);
  if (!limit || size > *limit || found != only.value_or(found)) return Found::damaged;
  const std::size_t whole = kChunkHeadBytes + size + kChunkTailBytes;
  if (whole > size_ - offset) return Found::cut_short;
  chunk_.resize(whole);
  std::ranges::copy(head, chunk_.begin());
  if (!read_at(offset + head.size(), std::span(chunk_).subspan(head.size()))) return Found::damaged;
  next_offset_ = offset + whole;
  const std::uint64_t sum = BitReader(Bytes(chunk_).last(kChunkTailBytes)).read(32);
  if (sum == checksum(Bytes(chunk_).first(whole - kChunkTailBytes))) return Found::whole;
  return sum == 0 ? Found::cut_short : Found::damaged;
}

Bytes Reader::body() const {
  return Bytes(chunk_).subspan(kChunkHeadBytes, chunk_.size() - kChunkHeadBytes - kChunkTailBytes);
}

Tick Reader::tick_in_body() const {
  BitReader in(body());
  return read_tick(in);
}

std::optional<Signpost> Reader::load_signpost(std::uint64_t offset) {
  if (load(offset, ChunkKind::signpost) != Found::whole) return std::nullopt;
  return Signpost::read(body(), offset, header_.marker);
}

bool Reader::load_snapshot(const Signpost& post) {
  return load(post.self.offset, ChunkKind::signpost) == Found::whole &&
         load(next_offset_, ChunkKind::snapshot) == Found::whole &&
         tick_in_body() == post.self.tick;
}

absl::Status Reader::read_start() {
  std::array<std::byte, kLeadBytes> lead{};
  const MutableBytes there = std::span(lead).first(std::min<std::uint64_t>(size_, lead.size()));
  if (!read_at(0, there)) return absl::UnavailableError("it cannot be read");
  if (!kMagic.starts_with(as_text(there).substr(0, kMagic.size()))) {
    return absl::InvalidArgumentError("it is not a Tickwire recording");
  }
  if (there.size() < lead.size()) return no_whole_tick();
  if (const auto version = BitReader(Bytes(lead).last(4)).read(32); version != kVersion) {
    return absl::UnimplementedError(
        absl::StrCat("it is of version ", version, ", and this release reads version ", kVersion));
  }
  const auto fault = [&](Found found) {
    return found == Found::cut_short ? no_whole_tick() : damaged_at(chunk_offset_);
  };
  Found found = load(lead.size(), ChunkKind::header);
  std::optional<Header> header = found == Found::whole ? Header::read(body()) : std::nullopt;
  if (!header) return fault(found);
  header_ = *std::move(header);

  found = load(next_offset_, ChunkKind::signpost);
  if (found != Found::whole) return fault(found);
  std::optional<Signpost> first = Signpost::read(body(), chunk_offset_, header_.marker);
  if (!first) return fault(found);
  first_ = *std::move(first);
  found = load(next_offset_, ChunkKind::snapshot);
  return found == Found::whole && tick_in_body() == first_tick() ? absl::OkStatus() : fault(found);
}

// A file that was cut short has no index at its end, so none is relied on. The marker is looked
// for instead, from the end back.
Signpost Reader::find_last_signpost() {
  constexpr std::size_t kWindow = std::size_t{64} << 10U;
  // Only a forged file has more than a few that are unsound, and each may cost a long read.
  int tries_left = 8;
  const Marker& marker = header_.marker;
  const std::uint64_t floor = first_.self.offset + kChunkHeadBytes + 1;
  Buffer window;
  for (std::uint64_t end = size_; end - floor >= marker.size();) {
    window.resize(std::min<std::uint64_t>(kWindow, end - floor));
    const std::uint64_t start = end - window.size();
    if (!read_at(start, window)) break;
    const std::string_view text = as_text(window);
    const std::size_t at = text.rfind(as_text(marker));
    // The next window overlaps this one, for a marker that lies across both.
    end = start + (at == std::string_view::npos ? 0 : at) + marker.size() - 1;
    if (at == std::string_view::npos) continue;
    const std::optional<Signpost> post = load_signpost(start + at - kChunkHeadBytes);
    if (post && post->self.tick > first_tick() && load_snapshot(*post)) return *post;
    if (--tries_left == 0) break;
  }
  return first_;
}

void Reader::find_end() {
  last_tick_ = last_.self.tick;
  end_offset_ = last_.self.offset;
  Found found = Found::whole;
  while ((found = load(end_offset_)) == Found::whole && kind() != ChunkKind::end) {
    if (kind() == ChunkKind::header ||
        (kind() == ChunkKind::tick && tick_in_body() <= last_tick_)) {
      found = Found::damaged;
      break;
    }
    if (kind() == ChunkKind::tick) last_tick_ = tick_in_body();
    end_offset_ = next_offset_;
  }
  if (found == Found::whole) stop_reason_ = text_in(body());
  // A file that has its end was not cut.
  if (found == Found::cut_short &&
      load(size_ - kChunkHeadBytes - kChunkTailBytes, ChunkKind::end) == Found::whole) {
    found = Found::damaged;
  }
  ending_ = found == Found::whole       ? Ending::closed
            : found == Found::cut_short ? Ending::cut_short
                                        : Ending::damaged;
}

absl::Status Reader::check_ending() const {
  return ending_ == Ending::damaged ? damaged_at(end_offset_) : absl::OkStatus();
}

// Each hop at least halves the number of signposts that are left to pass.
Signpost Reader::find_signpost(Tick tick) {
  constexpr int kMostHops = 64;
  if (tick <= first_tick()) return first_;
  std::optional<Signpost> post = last_;
  for (int hops = 0; post && hops < kMostHops; ++hops) {
    if (post->self.tick <= tick) return *post;
    if (post->links.empty()) break;
    Signpost::Link link = post->links.front();
    for (const Signpost::Link& further : post->links) {
      if (further.tick > tick) link = further;
    }
    post = load_signpost(link.offset);
  }
  // With a signpost damaged, what lies before the damage can still be reached the long way.
  return first_;
}

absl::Status Reader::apply_chunk() {
  tick_ = tick_in_body();
  if (decoder_->apply(body())) return absl::OkStatus();
  absl::Status status = decoder_->state.check_size();
  status.Update(damaged_at(chunk_offset_));
  decoder_->clear();
  return status;
}

absl::Status Reader::seek(Tick tick) {
  ahead_ = false;
  decoder_->clear();
  if (!load_snapshot(find_signpost(tick))) return damaged_at(chunk_offset_);
  absl::StatusOr<bool> more = true;
  if (absl::Status status = apply_chunk(); !status.ok()) return status;
  while (more.value_or(false)) more = next(tick);
  return more.status();
}

absl::StatusOr<bool> Reader::next(Tick until) {
  decoder_->sweep();
  while (!ahead_) {
    if (next_offset_ >= end_offset_ || tick_ >= until) return false;
    if (load(next_offset_) != Found::whole) return damaged_at(chunk_offset_);
    if (kind() == ChunkKind::tick && tick_in_body() > tick_) break;
    if (kind() != ChunkKind::signpost && kind() != ChunkKind::snapshot)
      return damaged_at(chunk_offset_);
    // A snapshot holds nothing new, but the frames after it count on no trend from before it.
    if (kind() == ChunkKind::snapshot) decoder_->state.forget_trends();
    skipped_bytes_ += chunk_.size();
  }
  ahead_ = tick_in_body() > until;
  if (ahead_) return false;
  if (absl::Status status = apply_chunk(); !status.ok()) return status;
  return true;
}

}  // namespace tickwire::recording
