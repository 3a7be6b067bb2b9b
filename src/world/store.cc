#include "world/store.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "world/core.h"

namespace tickwire::detail {
namespace {

constexpr std::size_t kMostInChunk = 4096;

std::size_t alignment_of(const EntityType& type) {
  return std::max(alignof(Record), type.value->alignment);
}

}  // namespace

Store::Store(Core& owner, TypeIndex type_index, const EntityType& entity_type)
    : format(*entity_type.format),
      index(type_index),
      value_offset_(Record::value_offset(entity_type.value->alignment)),
      stride_((value_offset_ + entity_type.value->size + alignment_of(entity_type) - 1) &
              ~(alignment_of(entity_type) - 1)),
      core(owner),
      type(entity_type),
      layout(*entity_type.layout),
      depths_(stride_, Record::State::dirty) {
  for (const std::size_t field : layout.varying()) {
    const Field& varying = type.fields[field];
    std::fill_n(&depths_[value_offset_ + varying.offset], varying.shape.size, Record::State::deep);
  }
  depths = depths_.data();
}

Store::~Store() {
  recycle();
  for (Record* record : records_) {
    if (record->id != EntityId{} || record->annexed) type.value->destroy(value_of(*record));
  }
}

Record& Store::take_free() {
  if (free_.empty()) {
    const std::size_t count = std::clamp<std::size_t>(records_.size(), 8, kMostInChunk);
    add_block(count);
    reserve_for(free_, records_.size());
    free_.assign(records_.rbegin(), records_.rbegin() + static_cast<std::ptrdiff_t>(count));
    const std::size_t queued = dirty().size();
    dirty_.resize(records_.size());
    keep_dirty(queued);
  }
  Record& record = *free_.back();
  free_.pop_back();
  return record;
}

Record& Store::add_block(std::size_t count) {
  const std::size_t first = records_.size();
  if (spare_records_ < count) {
    // A client's first streams are likely to be followed by a few more, so it has room for those.
    spare_records_ = core.is_authority() ? count : std::clamp(first, 6 * count, kMostInChunk);
    spare_ =
        chunks_
            .emplace_back(spare_records_ * stride_, std::max<std::size_t>(64, alignment_of(type)))
            .data();
  }
  for (std::size_t i = 0; i < count; ++i, spare_ += stride_) {
    records_.push_back(new (spare_)
                           Record{.queue = this, .place = static_cast<std::uint32_t>(first + i)});
  }
  spare_records_ -= count;
  reserve_for(retired_, records_.size());
  return *records_[first];
}

void Store::make(Record& record, EntityId id, Record::State state) {
  type.value->construct(value_of(record));
  record = {.id = id, .queue = this, .place = record.place, .state = state};
  ++live_;
}

void Store::hide(Record& record) {
  record.id = {};
  --live_;
}

void Store::show(Record& record, EntityId id) {
  record.id = id;
  ++live_;
}

void Store::recycle() {
  for (Record* record : retired_) {
    if (std::exchange(record->annexed, false)) annexes_[record->place].reset();
    type.value->destroy(value_of(*record));
    if (core.is_authority()) free_.push_back(record);
  }
  retired_.clear();
}

const std::byte* Store::default_value() {
  if (default_ == nullptr) default_ = std::make_unique<Boxed>(*type.value);
  return default_->get();
}

void Store::attach(Record& record, std::unique_ptr<Annex> annex) {
  annexes_.resize(records_.size());
  annexes_[record.place] = std::move(annex);
  record.annexed = true;
}

void Store::each_field(Reach member, absl::FunctionRef<void(std::size_t)> visit) const {
  for (std::size_t i = 0; i < type.fields.size(); ++i) {
    const Field& field = type.fields[i];
    const std::size_t start = value_offset_ + field.offset;
    const std::size_t size = field.shape.size * field.shape.count;
    if (start < member.offset + member.size && member.offset < start + size) visit(i);
  }
}

void Store::report(std::size_t field, EntityId entity, absl::FunctionRef<std::string()> what) {
  reports_.resize(type.fields.size());
  if (!reports_[field].pass(core.scheduler.now())) return;
  core.scheduler.report(absl::OutOfRangeError(absl::StrCat(
      "field ", quote(type.fields[field].name), " of entity ", static_cast<std::uint64_t>(entity),
      " of type ", quote(type.name), " ", what())));
}

void Store::report(const FieldFault& fault, EntityId entity) {
  report(fault.field, entity, [&] {
    const Range& range = type.fields[fault.field].options.range;
    if (fault.not_a_number)
      return std::string("is NaN or a zero rotation: clients keep its last good value");
    return absl::StrCat("is outside its range",
                        range.declared() ? absl::StrCat(" of ", range.low, " to ", range.high) : "",
                        ": clients get the nearest value inside");
  });
}

}  // namespace tickwire::detail
