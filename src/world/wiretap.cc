#include "world/wiretap.h"

#include "world/authority.h"

namespace tickwire {

bool Commit::Changes::empty() const {
  return spawns.empty() && rows[0].seats.empty() && rows[1].seats.empty() && standings.empty() &&
         invalidations.empty() && values.empty() && despawns.empty();
}

Commit::Extent Commit::add_bytes(Bytes more) {
  append_bytes(bytes, more);
  return {bytes.size() - more.size(), more.size()};
}

void Commit::reset(std::size_t type_count) {
  const auto clear = [](auto&... lists) { (lists.clear(), ...); };
  types.resize(type_count);
  for (Changes& each : types) {
    clear(each.spawns, each.standings, each.invalidations, each.values, each.despawns);
    for (Rows& rows : each.rows) clear(rows.seats, rows.words);
  }
  clear(calls, peers, bytes);
}

CommitTap::CommitTap(World& world, Callback callback) {
  detail::Authority& authority = world.core().authority("a CommitTap");
  wiretap_ = std::make_shared<detail::Wiretap>(authority, std::move(callback));
  wiretap_->show_all();
  authority.wiretaps.push_back(wiretap_);
}

const RoomEntry& CommitTap::room_of(const World& world) {
  return world.core().authority("a CommitTap").room;
}

namespace detail {
namespace {

Commit::Standing standing_at(Commit::Seat seat, const Standing& standing) {
  return {seat, standing.owner, standing.parent, standing.active_side, standing.player};
}

void append_words(std::vector<std::uint32_t>& words, const wire::Block* blocks, std::size_t count) {
  const auto* first = reinterpret_cast<const std::uint32_t*>(blocks);
  words.insert(words.end(), first, first + (count * wire::kLanes));
}

}  // namespace

Wiretap::Wiretap(Authority& authority, CommitTap::Callback callback)
    : authority_(authority), callback_(std::move(callback)), seats_(authority.stores.size()) {
  commit_.reset(seats_.size());
}

void Wiretap::show_all() {
  for (const std::unique_ptr<Store>& store : authority_.stores) {
    for (const Record* record : store->records()) {
      if (record->id == EntityId{} || record->fresh) continue;
      const Address entity = add_spawn(EntityIndex{record->index}, record->id, store->index);
      add_row(entity, Readers::all, authority_.committed_row(*record), store->format.blocks());
      if (record->annexed) add_annex(entity, *store, *record);
    }
  }
  deliver(authority_.committed_tick());
}

void Wiretap::add_annex(Address entity, const Store& store, const Record& record) {
  Annex& annex = store.annex(record);
  Commit::Changes& changes = changes_of(entity.type);
  if (annex.standing != Standing{})
    changes.standings.push_back(standing_at(entity.seat, annex.standing));
  if (store.layout.has_owner_row()) {
    add_row(entity, Readers::owner, annex.row.blocks(Readers::owner),
            store.layout.owner_format().blocks());
  }
  for (std::uint32_t field = 0; field < annex.releases.size(); ++field) {
    if (annex.releases[field] != 0)
      changes.invalidations.push_back({entity.seat, field, annex.releases[field]});
  }
  for (std::size_t place = 0; place < annex.items.size(); ++place) {
    const auto field = static_cast<std::uint32_t>(store.layout.varying()[place]);
    const std::size_t start = commit_.bytes.size();
    annex.items[place].known.get().append_whole(store.type.fields[field], commit_.bytes);
    // One that could never be saved has no bytes.
    if (const std::size_t size = commit_.bytes.size() - start; size != 0)
      changes.values.push_back({entity.seat, field, {start, size}});
  }
}

void Wiretap::show(const replication::Batch& batch) {
  for (const replication::Spawn& spawn : batch.spawns)
    add_spawn(spawn.entity, spawn.id, spawn.type);
  for (const std::unique_ptr<Store>& store : authority_.stores)
    add_rows(*store, batch.rows[store->index]);
  for (const replication::PartChange& change : batch.parts) {
    if (const Address entity = addresses_.reach(change.entity); entity.known)
      add_part(entity, change.part, batch.bytes_of(change.whole));
  }
  for (const EntityIndex index : batch.despawns) {
    const Address entity = std::exchange(addresses_.reach(index), {});
    if (!entity.known) continue;
    changes_of(entity.type).despawns.push_back(entity.seat);
    seats_[entity.type].free.push_back(entity.seat);
  }
  deliver(batch.tick);
}

Wiretap::Address Wiretap::add_spawn(EntityIndex entity, EntityId id, TypeIndex type) {
  Seats& seats = seats_[type];
  if (seats.free.empty()) seats.free.push_back(Commit::Seat{seats.count++});
  const Commit::Seat seat = seats.free.back();
  seats.free.pop_back();
  changes_of(type).spawns.push_back({seat, id});
  return addresses_.reach(entity) = {seat, type, true};
}

void Wiretap::add_row(Address entity, Readers readers, const wire::Block* row, std::size_t blocks) {
  Commit::Rows& rows = changes_of(entity.type).rows.at(static_cast<std::size_t>(readers));
  rows.seats.push_back(entity.seat);
  append_words(rows.words, row, blocks);
}

void Wiretap::add_rows(const Store& store, const replication::Rows& rows) {
  Commit::Rows& out = changes_of(store.index).rows[0];
  const std::size_t blocks = store.format.blocks();
  reserve_for(out.seats, rows.entities.size());
  reserve_for(out.words, rows.entities.size() * blocks * wire::kLanes);
  // Rows are copied in runs, which as a rule means all at once.
  std::size_t first = 0;
  for (std::size_t i = 0; i <= rows.entities.size(); ++i) {
    const Address entity =
        i < rows.entities.size() ? addresses_.reach(rows.entities[i]) : Address{};
    if (entity.known) {
      out.seats.push_back(entity.seat);
      continue;
    }
    if (i > first) append_words(out.words, &rows.blocks[first * blocks], (i - first) * blocks);
    first = i + 1;
  }
}

void Wiretap::add_part(Address entity, PartIndex part, Bytes whole) {
  const Store& store = *authority_.stores[entity.type];
  Commit::Changes& changes = changes_of(entity.type);
  BitReader in(whole);
  switch (part) {
    case PartIndex::standing:
      return changes.standings.push_back(standing_at(entity.seat, Standing::read(in)));
    case PartIndex::lease:
      return;
    case PartIndex::owner_row:
      row_.reset(store.type);
      for (std::size_t field = 0; field < store.type.fields.size(); ++field) {
        if (store.type.fields[field].options.readers == Readers::owner) row_.read_field(field, in);
      }
      return add_row(entity, Readers::owner, row_.blocks(Readers::owner),
                     store.layout.owner_format().blocks());
    case PartIndex::releases:
    case PartIndex::owner_releases:
      while (in.bits_left() > 0) {
        changes.invalidations.push_back({entity.seat, static_cast<std::uint32_t>(in.read_varint()),
                                         static_cast<std::uint32_t>(in.read_varint())});
      }
      return;
    default:
      changes.values.push_back({entity.seat,
                                static_cast<std::uint32_t>(store.layout.parts()[part].field),
                                commit_.add_bytes(whole)});
  }
}

void Wiretap::note(Commit::Call call, std::span<const PeerId> peers, Bytes message) {
  call.peers = {commit_.peers.size(), peers.size()};
  commit_.peers.insert(commit_.peers.end(), peers.begin(), peers.end());
  call.message = commit_.add_bytes(message);
  commit_.calls.push_back(call);
}

void Wiretap::deliver(Tick tick) {
  commit_.tick = tick;
  try {
    callback_(commit_);
  } catch (...) {
    authority_.scheduler.report(current_exception_status("the callback of a CommitTap"));
  }
  commit_.reset(seats_.size());
}

}  // namespace detail
}  // namespace tickwire
