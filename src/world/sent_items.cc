#include "world/sent_items.h"

#include <absl/strings/str_cat.h>

#include "world/core.h"

namespace tickwire::detail {
namespace {

/// The place of a collection among the fields that vary in size, if it is just one of them. It is
/// none if it lies inside a value that saves itself, for example.
std::optional<std::size_t> place_of_collection(Record& record, std::size_t offset,
                                               const ItemCodec& codec) {
  const Store& store = Store::of(record);
  const std::span<const std::size_t> varying = store.layout.varying();
  std::optional<std::size_t> found;
  for (std::size_t place = 0; place < varying.size(); ++place) {
    const Field& field = store.type.fields[varying[place]];
    if (store.value_of(record) + field.offset != record.at(offset)) continue;
    if (found || field.shape.codec != &codec) return std::nullopt;
    found = place;
  }
  return found;
}

}  // namespace

ItemLog* open_item_log(Record& record, std::size_t offset, std::size_t size, const ItemCodec& codec,
                       std::size_t count) {
  Store& store = Store::of(record);
  if (const std::optional<std::size_t> place = place_of_collection(record, offset, codec)) {
    const Field& field = store.type.fields[store.layout.varying()[*place]];
    if (Core::writes(record, field)) {
      store.core.touch(record, Record::State::dirty);
      return store.annex(record).items[*place].open_log(field, count);
    }
  }
  if (store.core.is_authority()) {
    store.core.touch(record, Record::State::deep);
  } else {
    write_copy(record, {offset, size});
  }
  return nullptr;
}

void close_item_log(ItemLog* log) {
  if (log != nullptr) log->open = false;
}

void check_item_index(std::size_t index, std::size_t end, std::size_t count) {
  if (index < end) return;
  throw UsageError(
      absl::StrCat("index ", index, " is past the end of a collection of ", count, " items"));
}

void SentItems::restart(const Field& field, const std::byte* value) {
  forget_writes(known.save(field, value).ok());
}

ItemLog* SentItems::open_log(const Field& field, std::size_t count) {
  if (!in_step_ || !is_logged() || field.options.detection == manual ||
      known.size() < WholeValue::kLeastFollowed) {
    mark();
    return nullptr;
  }
  if (log_ == nullptr) {
    log_ = std::make_unique<ItemLog>();
    log_->reset(field);
  }
  // Another count means a write that the log lacks. A long log costs more than comparing does.
  if (count != known.count() + static_cast<std::size_t>(log_->added_items()) ||
      log_->memory() > known.size()) {
    mark();
    return nullptr;
  }
  log_->open = true;
  return log_.get();
}

void SentItems::note(const Field& field, std::size_t count, const ItemLog& changes) {
  ItemLog* own = open_log(field, count);
  if (own != nullptr) own->add(changes);
  close_item_log(own);
}

void SentItems::forget_writes(bool in_step) {
  if (log_ != nullptr) log_->clear();
  in_step_ = in_step;
  marked_ = false;
}

}  // namespace tickwire::detail
