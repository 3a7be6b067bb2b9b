#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/aligned_bytes.h"
#include "base/once_a_second.h"
#include "schema/boxed.h"
#include "schema/layout.h"
#include "tickwire/world/world.h"
#include "world/annex.h"

namespace tickwire::detail {

/// A list of callbacks that may grow while it is being called.
template <typename... Arguments>
class Callbacks {
 public:
  void add(std::function<void(Arguments...)> callback) {
    callbacks_.push_back(std::make_unique<std::function<void(Arguments...)>>(std::move(callback)));
  }
  [[nodiscard]] bool empty() const { return callbacks_.empty(); }

  /// Calls each while `entity` is there. An exception is reported, and fails that call alone.
  void call(const Scheduler& scheduler, EntityRef entity, Arguments... arguments) const {
    for (std::size_t i = 0, end = callbacks_.size(); i < end && entity; ++i) {
      try {
        (*callbacks_[i])(arguments...);
      } catch (...) {
        scheduler.report(current_exception_status("a callback"));
      }
    }
  }

 private:
  std::vector<std::unique_ptr<std::function<void(Arguments...)>>> callbacks_;
};

/// The entities of one type in one world. A record never moves, and is reused but never freed, so
/// a stale handle can always look at it.
class Store : public DirtyQueue {
 public:
  Store(Core& owner, TypeIndex type_index, const EntityType& entity_type);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  static Store& of(const Record& record) { return *static_cast<Store*>(record.queue); }

  /// On the server, a record that is not in use.
  Record& take_free();
  /// On a client, a stream's worth of records that lie end to end, for the caller to hand out.
  Record& add_block(std::size_t count);
  [[nodiscard]] std::size_t stride() const { return stride_; }
  /// Gives a record that is not in use a default value.
  void make(Record& record, EntityId id, Record::State state);
  /// Makes handles stale at once, or good again.
  void hide(Record& record);
  void show(Record& record, EntityId id);
  /// For a hidden record. Its value and its annex stay until `recycle`.
  void retire(Record& record) { retired_.push_back(&record); }
  void recycle();

  [[nodiscard]] std::byte* value_of(Record& record) const { return record.at(value_offset_); }
  [[nodiscard]] const std::byte* default_value();
  [[nodiscard]] std::span<Record* const> records() const { return records_; }
  [[nodiscard]] std::size_t live() const { return live_; }

  /// Of a record that is annexed.
  [[nodiscard]] Annex& annex(const Record& record) const { return *annexes_[record.place]; }
  void attach(Record& record, std::unique_ptr<Annex> annex);
  [[nodiscard]] std::span<const std::unique_ptr<Annex>> annexes() const { return annexes_; }

  /// Visits the index of each field that shares bytes with a member.
  void each_field(Reach member, absl::FunctionRef<void(std::size_t)> visit) const;

  /// A fault may recur for every entity at every tick, so each field tells of one a second.
  void report(std::size_t field, EntityId entity, absl::FunctionRef<std::string()> what);
  void report(const FieldFault& fault, EntityId entity);

  [[nodiscard]] std::span<Record*> dirty() { return {dirty_.data(), end}; }
  void keep_dirty(std::size_t count) { end = dirty_.data() + count; }

  Callbacks<Record&>& callbacks(World::Event event) {
    return callbacks_[static_cast<std::size_t>(event)];
  }

  const RowFormat& format;
  const TypeIndex index;
  /// Whether any of its fields has a change callback or is awaited.
  bool watched = false;
  /// On a client, how many of its entities that client writes.
  std::uint32_t leased = 0;

 private:
  std::size_t value_offset_;
  std::size_t stride_;
  std::array<Callbacks<Record&>, 3> callbacks_;

 public:
  Core& core;
  const EntityType& type;
  const Layout& layout;

 private:
  std::vector<Record::State> depths_;
  std::vector<AlignedBytes> chunks_;
  /// The part of the last chunk that no block has yet.
  std::byte* spare_ = nullptr;
  std::size_t spare_records_ = 0;
  std::vector<Record*> records_;
  std::vector<Record*> free_;
  std::vector<Record*> retired_;
  std::vector<Record*> dirty_;
  std::size_t live_ = 0;
  /// By the record's place.
  std::vector<std::unique_ptr<Annex>> annexes_;
  std::unique_ptr<Boxed> default_;
  /// By field.
  std::vector<OnceASecond> reports_;
};

}  // namespace tickwire::detail
