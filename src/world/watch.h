#pragma once

#include <memory>
#include <vector>

#include "schema/boxed.h"
#include "world/store.h"

namespace tickwire::detail {

/// Keeps what watched fields held before a packet or a proposal is applied, and then runs the
/// change callbacks.
class Watch {
 public:
  explicit Watch(Core& core) : core_(core) {}

  /// With no callback, the fields are only watched for tasks that await a change.
  void add(Store& store, Reach member, ChangeCallback callback);
  void add_items(Store& store, Reach member, ItemCallback callback);

  /// Call these before storing. They do nothing for what is not watched, or for a fresh entity.
  void before_fixed(Record& record);
  void before(Record& record, std::size_t field);
  /// Applies edits to the record's value, with no need for `before`. See `apply_and_log`.
  absl::Status apply(Record& record, std::size_t field, Bytes edits, Source source,
                     ItemLog* log = nullptr);
  /// The field counts as changed, whatever its value.
  void force(Record& record, std::size_t field);

  void fire();

 private:
  /// It has one of the two callbacks, or for a task neither.
  struct Watcher {
    std::vector<std::size_t> fields;
    ChangeCallback on_change;
    ItemCallback on_item;
  };

  /// What is kept of a field as it changes. A collection is copied only for `on_change`.
  struct Needs {
    bool copy = false;
    bool log = false;

    [[nodiscard]] bool any() const { return copy || log; }
  };

  /// What a collection has been through: the changes in `log`, and then perhaps others that can
  /// only be found by comparing it with `replaced`.
  struct History {
    ItemLog log;
    Items replaced;
    bool was_replaced = false;
  };

  struct Mark {
    bool kept = false;
    bool forced = false;
    bool changed = false;
    /// Made when first needed, and then reused.
    std::unique_ptr<History> history;

    void clear();
  };

  struct Entry {
    explicit Entry(const EntityType& type) : before(*type.value), marks(type.fields.size()) {}

    Record* record = nullptr;
    EntityRef entity;
    Boxed before;
    std::vector<Mark> marks;
  };

  struct Type {
    std::vector<std::unique_ptr<Watcher>> watchers;
    /// The watched fields, as a list and by field.
    std::vector<std::size_t> fields;
    std::vector<Needs> needs;
    std::vector<std::unique_ptr<Entry>> entries;
    std::size_t used = 0;
    /// By the record's place.
    std::vector<Entry*> entry_of;
  };

  void enlist(Store& store, Reach member, Watcher watcher);
  /// Null if the field is not watched.
  Entry* entry_for(Record& record, std::size_t field);
  void keep(Entry& entry, std::size_t field);
  bool find_changes(Entry& entry, const Type& type);
  /// Completes the field's log, and says whether there is anything in it.
  bool finish_log(Entry& entry, std::size_t field);
  void notify(Entry& entry, const Type& type);
  void notify(Entry& entry, const Watcher& watcher);
  static History& history_of(Mark& mark);

  Core& core_;
  Table<TypeIndex, Type> types_;
  std::vector<Entry*> pending_;
  ItemLog log_;
};

}  // namespace tickwire::detail
