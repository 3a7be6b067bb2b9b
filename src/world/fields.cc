#include "world/fields.h"

#include <algorithm>
#include <cstring>

namespace tickwire::detail {

void Fields::copy(const Field& field, const std::byte* from, std::byte* to) {
  if (!field.shape.varies()) {
    std::memcpy(to + field.offset, from + field.offset, field.shape.size * field.shape.count);
    return;
  }
  if (field.shape.codec->assign(from + field.offset, field.options, to + field.offset)) return;
  // A value that cannot be saved is reported where it is committed.
  if (!first_.save(field, from).ok()) return;
  whole_.clear();
  first_.append_whole(field, whole_);
  apply_whole(field, whole_, Source::server, to).IgnoreError();
}

bool Fields::same(const Field& field, const std::byte* a, const std::byte* b) {
  if (!field.shape.varies()) {
    // A pose has padding at its end, which an assignment may or may not copy.
    const std::size_t size = field.shape.kind == FieldKind::pose
                                 ? offsetof(Pose, teleports) + sizeof(Pose::teleports)
                                 : field.shape.size * field.shape.count;
    return std::memcmp(a + field.offset, b + field.offset, size) == 0;
  }
  return first_.save(field, a).ok() && !scan(field, b, first_).value_or(true);
}

absl::StatusOr<bool> Fields::scan(const Field& field, const std::byte* value, const Items& last) {
  if (absl::Status status = scanned_.save(field, value, last.bytes().size()); !status.ok()) {
    return status;
  }
  runs_ = differ_.compare(field, last, scanned_);
  return !runs_.empty();
}

std::optional<Fields::Change> Fields::change_in_log(const SentItems& sent) {
  const ItemLog* log = sent.log();
  edits_.clear();
  if (log == nullptr || !editor_.append_edits(*log, edits_)) return std::nullopt;
  const std::size_t size = sent.known.size() + static_cast<std::size_t>(log->added_bytes());
  if (size < WholeValue::kLeastFollowed || size > kMaxValueBytes || edits_.size() >= size)
    return std::nullopt;
  return Change{.any = !edits_.empty(), .size = size, .edits = edits_, .log = log};
}

absl::StatusOr<Fields::Change> Fields::find_change(const Field& field, const std::byte* value,
                                                   SentItems& sent, bool compare) {
  if (const std::optional<Change> logged = compare ? std::nullopt : change_in_log(sent))
    return *logged;
  const Items& last = sent.known.get();
  const absl::StatusOr<bool> any = scan(field, value, last);
  if (!any.ok()) return any.status();
  edits_.clear();
  // With no items last time, there may have been no last time.
  if (*any && last.count() != 0) differ_.append_edits(field, last, scanned_, edits_);
  return Change{
      .any = *any, .clamped = scanned_.clamped(), .size = scanned_.bytes().size(), .edits = edits_};
}

void Fields::note_sent(const Change& change, SentItems& sent) const {
  if (change.any && change.log != nullptr) sent.known.follow(*change.log);
  if (change.any && change.log == nullptr) sent.known.set(scanned_);
  sent.forget_writes(true);
}

void Imprint::take(Fields& fields, const EntityType& type, std::size_t field,
                   const std::byte* value) {
  const Field& taken = type.fields[field];
  if (!taken.shape.varies()) {
    fixed_.resize(std::max(fixed_.size(), type.value->size));
    return fields.copy(taken, value, fixed_.data());
  }
  items_.resize(std::max(items_.size(), field + 1));
  items_[field].save(taken, value).IgnoreError();
}

bool Imprint::matches(Fields& fields, const EntityType& type, std::size_t field,
                      const std::byte* value) {
  const Field& taken = type.fields[field];
  return taken.shape.varies() ? !fields.scan(taken, value, items_[field].get()).value_or(true)
                              : fields.same(taken, value, fixed_.data());
}

}  // namespace tickwire::detail
