// Tampers with a genuine recording, and plays it. The checksums are made good again, or nearly
// every input would stop at one.

#include <fstream>
#include <sstream>

#include "record/reader.h"
#include "record/sampler.h"

namespace tickwire::testing {
namespace {

using namespace recording;

struct Piece {
  ChunkKind kind{};
  Buffer body;
};

/// The file of version 1, without most of the ticks in which nothing happens.
std::vector<Piece> genuine_pieces() {
  std::ostringstream all;
  all << std::ifstream(TICKWIRE_RECORDINGS "/version1.twr", std::ios::binary).rdbuf();
  const std::string file = all.str();
  std::vector<Piece> pieces;
  for (BitReader in(bytes_in(file).subspan(kLeadBytes)); in.bits_left() > 0; in.skip(32)) {
    const auto kind = static_cast<ChunkKind>(in.read(8));
    const Bytes body = in.take(in.read(32));
    if (kind != ChunkKind::tick || body.size() > 4)
      pieces.push_back({kind, {body.begin(), body.end()}});
  }
  return pieces;
}

/// Each edit is a piece, a deed, a place of two bytes, a length, and that many bytes.
std::string tampered(BitReader& edits) {
  static const std::vector<Piece> kGenuine = genuine_pieces();
  std::vector<Piece> pieces = kGenuine;
  while (edits.bits_left() >= 40) {
    const std::size_t which = edits.read(8) % pieces.size();
    const std::uint64_t deed = edits.read(8);
    Buffer& body = pieces[which].body;
    const std::size_t at = edits.read(16) % (body.size() + 1);
    const std::size_t length = edits.read(8) % 32;
    const Bytes bytes = edits.take(std::min(length, edits.bits_left() / 8));
    const auto place = body.begin() + static_cast<std::ptrdiff_t>(at);
    const auto fitting = static_cast<std::ptrdiff_t>(std::min(bytes.size(), body.size() - at));
    if (deed < 160) {
      std::copy_n(bytes.begin(), fitting, place);
    } else if (deed < 200) {
      body.insert(place, bytes.begin(), bytes.end());
    } else if (deed < 240) {
      body.erase(place, place + fitting);
    } else {
      pieces[which] = Piece(pieces[at % pieces.size()]);
    }
  }
  Buffer file;
  append_bytes(file, bytes_in(kMagic));
  append_bytes(file, std::as_bytes(std::span(&kVersion, 1)));
  for (const Piece& piece : pieces) {
    const std::size_t start = begin_chunk(file, piece.kind);
    append_bytes(file, piece.body);
    end_chunk(file, start);
  }
  return text_in(file);
}

constexpr std::size_t kStateBytes = std::size_t{16} << 20U;

void print_items(const RecordedType& type, const Entity& entity) {
  static constexpr Notation kNotation{.quote = quote};
  for (std::size_t field = 0; field < type.fields.size(); ++field) {
    if (!type.fields[field].varies()) continue;
    const ItemPrinter printer(type.fields[field], kNotation);
    std::string text;
    for (const auto print : {&ItemPrinter::print_key, &ItemPrinter::print_item}) {
      BitInputArchive ar(entity.value(field));
      while (ar.bits().bits_left() > 0) (printer.*print)(text, ar);
    }
  }
}

/// As `tickwire inspect` does, with whatever schema the file claims.
void read_without_the_game(const std::string& file, Tick tick) {
  const auto opened = Reader::open(std::make_unique<std::istringstream>(file), kStateBytes);
  if (!opened.ok()) return;
  Reader& reader = **opened;
  for (const RecordedType& type : reader.header().types) {
    for (const DescribedField& field : type.fields) static_cast<void>(describe(field));
  }
  for (bool more = reader.seek(tick).ok(); more;
       more = reader.next(Tick{INT64_MAX}).value_or(false)) {
    for (std::size_t type = 0; type < reader.header().types.size(); ++type) {
      const Population& population = reader.decoded().state.populations[type];
      if (!population.holds(Seat{})) continue;
      Buffer value(population.struct_bytes);
      for (const Sheet& sheet : population.sheets) {
        const wire::Block* row = sheet.row(Seat{});
        std::byte* at = value.data();
        sheet.format.dequantise({&row, 1}, &at);
      }
      print_items(reader.header().types[type], population.entities[Seat{}]);
    }
  }
}

/// Whether it played to its end.
bool play_with_the_game(const std::string& file, Tick tick) {
  static const Schema kSchema = sampler_schema();
  const auto opened = Playback::open(
      kSchema, std::make_unique<std::istringstream>(file),
      {.every_call = true, .max_state_bytes = kStateBytes, .reporter = [](const absl::Status&) {}});
  if (!opened.ok()) return false;
  Playback& playback = **opened;
  playback.on_items(&Sampler::list, [](auto, const auto&) {});
  playback.on_change(&Sampler::gold, [](auto, int, int) {});
  playback.handle<Shout>([](Ref<Sampler> target, Peer, const Shout&) {
    if (!target) std::abort();
  });
  playback.step(32);
  playback.seek(tick);
  playback.step(2);
  playback.seek(Tick{INT64_MAX});
  playback.step(0);
  return playback.status().ok() && playback.count<Dot>() == 28;
}

void feed(Bytes input) {
  BitReader in(input);
  const auto tick = static_cast<Tick>(in.read(8) % 40);
  const std::size_t cut = in.read_bit() ? in.read(15) : (in.skip(15), 0);
  std::string file = tampered(in);
  file.resize(file.size() - std::min(cut, file.size()));
  read_without_the_game(file, tick);
  if (!play_with_the_game(file, tick) && input.empty()) std::abort();
  read_without_the_game(text_in(input), tick);
}

}  // namespace
}  // namespace tickwire::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tickwire::testing::feed(std::as_bytes(std::span(data, size)));
  return 0;
}
