#include "observe/inspection.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include <thread>

#include "observe/text.h"
#include "observe/values.h"

namespace tickwire::observe {
namespace {

constexpr std::size_t kMaxRoomsShown = 200;
constexpr std::size_t kMaxClientsShown = 200;
/// Of the entities that the chosen client holds, and again of all.
constexpr std::size_t kMaxEntitiesShown = 10'000;
constexpr Duration kRoomReadingGap = std::chrono::milliseconds(20);

struct RoomSurvey {
  struct Client {
    PeerId id{};
    std::string user;
    Address address;
    ConnectionStats link;
  };
  struct Mark {
    EntityId id{};
    TypeIndex type{};
    std::optional<glm::vec3> position;
  };

  Tick tick{};
  std::size_t all_clients = 0;
  std::vector<Client> clients;
  /// By type.
  std::vector<std::size_t> counts;
  std::vector<Mark> marks;
  std::vector<Mark> held;
};

struct EntitySurvey {
  TypeIndex type{};
  detail::Standing standing;
  std::vector<std::string> values;
};

/// Reads the field by which a type's entities are placed.
class Placer {
 public:
  explicit Placer(const EntityType& type) {
    const RowFormat& format = *type.format;
    for (std::size_t field = 0; format.located() && field < type.fields.size(); ++field) {
      const RowFormat::Lanes lanes = format.lanes_of(field);
      if (lanes.first != format.locator().lane || lanes.end == lanes.first) continue;
      static_assert(offsetof(Pose, position) == 0);
      offset_ = type.fields[field].offset;
      axes_ = format.locator().flat ? 2 : 3;
    }
  }

  /// Empty if the type has none.
  [[nodiscard]] std::optional<glm::vec3> position_of(const std::byte* object) const {
    if (axes_ == 0) return std::nullopt;
    const std::byte* const at = object + offset_;
    return axes_ == 3 ? detail::value_at<glm::vec3>(at)
                      : glm::vec3(detail::value_at<glm::vec2>(at), 0);
  }

 private:
  std::size_t offset_ = 0;
  std::size_t axes_ = 0;
};

/// As text, since JavaScript's numbers do not hold 64 bits.
template <typename Id>
std::string id_text(Id id) {
  return std::to_string(static_cast<std::uint64_t>(id));
}

/// For the page to send back, since a name need not be UTF-8.
std::string url_escaped(const std::string& name) {
  std::string escaped;
  for (const char c : name)
    absl::StrAppendFormat(&escaped, "%%%02x", static_cast<unsigned char>(c));
  return escaped;
}

std::string parameter(const AdminRequest& request, std::string_view name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? "" : found->second;
}

/// Zero if it is not given.
absl::StatusOr<std::uint64_t> id_parameter(const AdminRequest& request, const std::string& name) {
  const std::string text = parameter(request, name);
  std::uint64_t id = 0;
  if (text.empty() || absl::SimpleAtoi(text, &id)) return id;
  return absl::InvalidArgumentError(name + " is " + quote(text) + ": give a whole number");
}

Json phases_json(std::span<const Figures> shards) {
  Json phases = Json::array();
  for (std::size_t phase = 0; phase < kPhaseCount; ++phase) {
    double seconds = 0;
    for (const Figures& shard : shards) seconds += shard.timings.phases[phase].sum;
    phases.push_back({{"name", phase_name(phase)}, {"seconds", seconds}});
  }
  return phases;
}

Json handlers_json(const Schema& schema, std::span<const Figures> shards) {
  Json handlers = Json::array();
  for (std::size_t call = 0; call <= schema.call_types().size(); ++call) {
    Duration time{};
    for (const Figures& shard : shards) time += shard.timings.handlers[call];
    handlers.push_back({{"name", call_name(schema, call)}, {"seconds", to_seconds(time)}});
  }
  return handlers;
}

Json spending_json(const shard::Hub& hub, std::span<const Figures> shards) {
  constexpr std::array kKinds = {"field", "call", "lane", "overhead"};
  Json lines = Json::array();
  for (const Spending& line : account_for_bytes(hub.schema, hub.options, shards)) {
    lines.push_back({{"kind", kKinds[static_cast<std::size_t>(line.kind)]},
                     {"name", line.type.empty() ? line.name : line.type + "." + line.name},
                     {"bytes", line.bytes}});
  }
  return lines;
}

Json rooms_json(const shard::Hub& hub, const std::string& prefix) {
  Json rooms = Json::array();
  for (const auto& room : hub.directory.browse(prefix, kMaxRoomsShown)) {
    rooms.push_back({{"name", room->name},
                     {"key", url_escaped(room->name)},
                     {"shard", room->shard},
                     {"tick_rate", room->options.tick_rate},
                     {"clients", room->bookings.load()},
                     {"ticks", room->ticks.load()},
                     {"overruns", room->overruns.load()},
                     {"seconds", to_seconds(room->frame_time.load())}});
  }
  return rooms;
}

/// On the room's shard. Where there are too many entities, it takes them at even steps.
RoomSurvey survey(shard::LiveRoom& room, PeerId chosen, std::span<const EntityId> held) {
  RoomSurvey found{.tick = room.tick(), .all_clients = room.peers().size()};
  const auto list = [&](const Peer& peer) {
    found.clients.push_back({peer.id(), std::string(peer.user()), peer.address(), peer.stats()});
  };
  const auto first = room.peers().first(std::min(found.all_clients, kMaxClientsShown));
  std::ranges::for_each(first, list);
  const Peer wanted = room.find_peer(chosen);
  if (wanted && std::ranges::find(first, wanted) == first.end()) list(wanted);

  const detail::Core& core = room.core();
  Table<TypeIndex, Placer> placers;
  std::size_t records = 0;
  for (const std::unique_ptr<detail::Store>& store : core.stores) {
    placers.emplace_back(store->type);
    found.counts.push_back(store->live());
    records += store->live();
  }
  const auto mark = [&](const detail::Store& store, detail::Record& record) {
    return RoomSurvey::Mark{record.id, store.index,
                            placers[store.index].position_of(store.value_of(record))};
  };
  const std::size_t step = (records + kMaxEntitiesShown - 1) / kMaxEntitiesShown;
  found.marks.reserve(std::min(records, kMaxEntitiesShown) + core.stores.size());
  for (const std::unique_ptr<detail::Store>& store : core.stores) {
    // A rare type is shown whole.
    const std::size_t every = store->live() <= 16 ? 1 : step;
    std::size_t passed = 0;
    for (detail::Record* const record : store->records()) {
      if (record->id != EntityId{} && passed++ % every == 0)
        found.marks.push_back(mark(*store, *record));
    }
  }
  for (const EntityId id : held) {
    if (detail::Record* const record = core.find(id)) {
      found.held.push_back(mark(detail::Store::of(*record), *record));
    }
  }
  return found;
}

/// Each as its id, its type's number, and its position if it has one.
std::string marks_json(std::span<const RoomSurvey::Mark> marks) {
  std::string out = "[";
  for (const RoomSurvey::Mark& mark : marks) {
    absl::StrAppend(&out, out.size() == 1 ? "[\"" : ",[\"", static_cast<std::uint64_t>(mark.id),
                    "\",", static_cast<unsigned>(mark.type));
    if (const auto& at = mark.position; at && std::isfinite(at->x + at->y + at->z)) {
      absl::StrAppend(&out, ",", at->x, ",", at->y, ",", at->z);
    }
    out += ']';
  }
  return out + ']';
}

std::string survey_json(const Schema& schema, const RoomSurvey& found,
                        const std::optional<replication::Outlook>& outlook) {
  Json json = {{"tick", count(found.tick)},
               {"all_clients", found.all_clients},
               {"clients", Json::array()},
               {"types", Json::array()}};
  for (const RoomSurvey::Client& client : found.clients) {
    json["clients"].push_back({{"id", id_text(client.id)},
                               {"user", client.user},
                               {"address", client.address.to_string()},
                               {"round_trip", to_seconds(client.link.round_trip)},
                               {"loss", client.link.loss},
                               {"bytes_sent", client.link.bytes_sent}});
  }
  for (std::size_t type = 0; type < found.counts.size(); ++type) {
    json["types"].push_back(
        {{"name", schema.entity_types()[type].name}, {"count", found.counts[type]}});
  }
  if (outlook) {
    json["interest"] = {{"eye", {outlook->eye.x, outlook->eye.y, outlook->eye.z}},
                        {"radius", outlook->radius},
                        {"count", outlook->held}};
  }
  // The two long lists are written by hand, which takes a fraction of the time.
  std::string text = to_text(json);
  text.pop_back();
  return absl::StrCat(text, R"(,"entities":)", marks_json(found.marks), R"(,"held":)",
                      marks_json(found.held), "}");
}

}  // namespace

template <typename Read>
auto Inspection::ask_room(shard::Hub& hub, const std::shared_ptr<shard::Listing>& listing,
                          Read read) -> std::invoke_result_t<Read&, shard::LiveRoom&> {
  Instant turn = std::chrono::steady_clock::now();
  {
    const std::scoped_lock lock(mutex_);
    turn = std::max(turn, next_reading_);
    next_reading_ = turn + kRoomReadingGap;
  }
  std::this_thread::sleep_until(turn);
  using Result = std::invoke_result_t<Read&, shard::LiveRoom&>;
  auto question = [listing, run = std::move(read)](shard::Shard& shard) -> Result {
    shard::LiveRoom* const live = shard.find_room(*listing);
    if (live == nullptr) return shard::no_such_room(listing->name);
    return run(*live);
  };
  Result given = lookout_.ask(hub, listing->shard, std::move(question)).wait(Lookout::kPatience);
  if (!absl::IsDeadlineExceeded(given.status())) return given;
  return absl::UnavailableError("the shard of room " + quote(listing->name) + " does not answer");
}

absl::StatusOr<std::string> Inspection::overview(shard::Hub& hub, const AdminRequest& request) {
  const std::vector<Figures> shards = lookout_.figures(hub);
  const ServerStats total = total_of(hub, shards);
  Json json = {{"time", to_seconds(std::chrono::steady_clock::now().time_since_epoch())},
               {"clients", total.clients},
               {"all_rooms", total.rooms},
               {"frames", total.ticks - total.merged_ticks},
               {"missed_ticks", total.missed_ticks},
               {"overruns", total.overruns},
               {"bytes_sent", bytes_sent(shards)},
               {"phases", phases_json(shards)},
               {"handlers", handlers_json(hub.schema, shards)},
               {"spending", spending_json(hub, shards)},
               {"rooms", rooms_json(hub, parameter(request, "rooms"))}};
  for (std::size_t index = 0; index < shards.size(); ++index) {
    json["shards"].push_back(
        {{"up", shards[index].fresh}, {"load", hub.stations[index].load.load()}});
  }
  if (const auto overrun = traces_.last_overrun()) {
    const Slice& frame = overrun->frame;
    json["last_overrun"] = {{"room", frame.name()},
                            {"tick", frame.number},
                            {"seconds", to_seconds(frame.end - frame.start)}};
  }
  return to_text(json);
}

absl::StatusOr<std::string> Inspection::room(shard::Hub& hub, const AdminRequest& request) {
  const std::string name = parameter(request, "room");
  const std::shared_ptr<shard::Listing> listing = hub.directory.find(name);
  if (listing == nullptr) return shard::no_such_room(name);
  const absl::StatusOr<std::uint64_t> client = id_parameter(request, "client");
  if (!client.ok()) return client.status();
  const PeerId peer{*client};

  std::optional<replication::Outlook> outlook;
  for (const shard::ShardIndex sender : listing->senders) {
    if (peer == PeerId{} || outlook) break;
    const auto look = [listing, peer](shard::Shard& shard) {
      const shard::Audience* const audience = shard.find_audience(*listing);
      return audience != nullptr ? audience->outlook_of(peer, kMaxEntitiesShown) : std::nullopt;
    };
    auto given = lookout_.ask(hub, sender, look).wait(Lookout::kPatience);
    if (!given.ok()) break;
    outlook = *std::move(given);
  }
  const absl::StatusOr<RoomSurvey> found = ask_room(
      hub, listing,
      [peer, held = outlook ? outlook->entities : std::vector<EntityId>()](shard::LiveRoom& live) {
        return absl::StatusOr<RoomSurvey>(survey(live, peer, held));
      });
  if (!found.ok()) return found.status();
  return survey_json(hub.schema, *found, outlook);
}

absl::StatusOr<std::string> Inspection::entity(shard::Hub& hub, const AdminRequest& request) {
  const std::string name = parameter(request, "room");
  const std::shared_ptr<shard::Listing> listing = hub.directory.find(name);
  if (listing == nullptr) return shard::no_such_room(name);
  const absl::StatusOr<std::uint64_t> wanted = id_parameter(request, "id");
  if (!wanted.ok()) return wanted.status();
  const auto read = [id = *wanted](shard::LiveRoom& live) -> absl::StatusOr<EntitySurvey> {
    detail::Record* const record = live.core().find(EntityId{id});
    if (record == nullptr) return absl::NotFoundError(absl::StrCat("the room has no entity ", id));
    return EntitySurvey{detail::Store::of(*record).index, detail::Core::standing_of(*record),
                        describe_values(*record)};
  };
  const absl::StatusOr<EntitySurvey> found = ask_room(hub, listing, read);
  if (!found.ok()) return found.status();
  const EntityType& type = hub.schema.entity_types()[static_cast<std::size_t>(found->type)];
  Json json = {{"id", id_text(*wanted)},
               {"type", type.name},
               {"owner", id_text(found->standing.owner)},
               {"parent", id_text(found->standing.parent)},
               {"fields", Json::array()}};
  for (std::size_t field = 0; field < type.fields.size(); ++field)
    json["fields"].push_back({{"name", type.fields[field].name}, {"value", found->values[field]}});
  return to_text(json);
}

}  // namespace tickwire::observe
