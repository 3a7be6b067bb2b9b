#include "world/input_format.h"

#include "tickwire/world/entity.h"
#include "world/undeclared.h"

namespace tickwire::detail {

const InputType& checked_input_type(const Schema& schema, const ValueType& type) {
  if (!schema.input_type() || schema.input_type()->value != &type) {
    throw UsageError(undeclared(type, "the input type", "input"));
  }
  return *schema.input_type();
}

absl::StatusOr<MutableBytes> save_input(const InputType& type, const std::byte* value,
                                        MutableBytes buffer, PressFilter& presses) {
  BitOutputArchive ar(buffer);
  ar.presses = presses;
  try {
    type.message->save(ar, value);
  } catch (...) {
    return current_exception_status("saving an input");
  }
  presses = ar.presses;
  return ar.finish();
}

bool load_input(const InputType& type, Bytes bytes, std::byte* value, PressFilter& presses) {
  make_neutral(type, value);
  BitInputArchive ar(bytes);
  ar.presses = presses;
  bool sound = false;
  try {
    type.message->load(ar, value);
    sound = ar.finish().ok();
  } catch (...) {
    sound = false;
  }
  presses = sound ? ar.presses : PressFilter{};
  if (!sound) make_neutral(type, value);
  return sound;
}

void make_neutral(const InputType& type, std::byte* value) {
  type.value->destroy(value);
  type.value->construct(value);
}

}  // namespace tickwire::detail
