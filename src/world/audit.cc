#include "world/audit.h"

namespace tickwire::detail {

void report_unmarked(Record& record, FixedRow& sent) {
  Store& store = Store::of(record);
  Core& core = store.core;
  FixedRow row = sent;
  std::vector<FieldFault> faults;
  row.quantise(store.value_of(record), faults);
  std::size_t place = 0;
  for (std::size_t index = 0; index < store.type.fields.size(); ++index) {
    const Field& field = store.type.fields[index];
    SentItems* items = field.shape.varies() ? &store.annex(record).items[place++] : nullptr;
    if (field.options.detection == manual || !(core.is_authority() || Core::writes(record, field)))
      continue;
    const bool differs =
        items == nullptr
            ? row.differs(sent, index)
            : core.fields.scan(field, store.value_of(record), items->known.get()).value_or(false);
    if (!differs) continue;
    store.report(index, record.id, [] {
      return std::string(
          "changed without being marked: write through edit() or a Var, and keep "
          "no pointer or reference from them past the tick");
    });
    return core.touch(record, Record::State::deep);
  }
}

}  // namespace tickwire::detail
