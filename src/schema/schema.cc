#include "tickwire/schema/schema.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "schema/items.h"
#include "schema/layout.h"

namespace tickwire {
namespace {

/// What is wrong with a field, or null.
const char* fault_of(const Field& field, std::size_t object_size) {
  const FieldShape& shape = field.shape;
  const FieldOptions& options = field.options;
  if (field.offset > object_size || shape.size * shape.count > object_size - field.offset) {
    return "is not a member: serialize must name members, not local copies or what they point to";
  }
  if (shape.kind <= FieldKind::real && shape.size > 8) return "is wider than 64 bits";
  if (!Quantiser<float>::accepts(options.step) ||
      !Quantiser<float>::accepts(options.rotation_step)) {
    return "needs a precision between 1e-30 and 1e30";
  }
  if (!(options.range.low <= options.range.high)) return "needs a range that runs from low to high";
  if (options.locates && !can_locate(shape)) {
    return "cannot be the position: that takes a glm::vec2, a glm::vec3 or a Pose";
  }
  if (options.locates && options.readers == Readers::owner) {
    return "cannot be the position and be read by the owner alone";
  }
  return nullptr;
}

void lay_out(EntityType& type) {
  type.format = std::make_shared<RowFormat>(type);
  type.layout = std::make_shared<Layout>(type);
}

/// Checks a type, and lays out its row.
absl::Status complete(EntityType& type, std::span<const EntityType> others) {
  const auto refuse = [&](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat("entity type ", quote(type.name), parts...));
  };
  if (others.size() == kMaxEntityTypes) return refuse(" is past the limit of ", kMaxEntityTypes);
  for (const EntityType& other : others) {
    if (other.name == type.name) return refuse(" is declared twice");
    if (other.value == type.value) return refuse(" is the same struct as ", quote(other.name));
  }
  if (const absl::Status status = type.options.validate(); !status.ok()) {
    return refuse(": ", status.message());
  }
  for (const Field& field : type.fields) {
    if (const char* fault = fault_of(field, type.value->size)) {
      return refuse(": field ", quote(field.name), " ", fault);
    }
    if (const auto size = sample_size(field); !size.ok()) {
      return refuse(": field ", quote(field.name), " cannot be saved: ", size.status().message());
    }
  }
  lay_out(type);
  if (const std::size_t words = type.format->lanes(); words > kMaxEntityWords) {
    return refuse(" takes ", words, " words of 32 bits, and the limit is ", kMaxEntityWords,
                  ": split it into several entities");
  }
  return absl::OkStatus();
}

/// What is wrong with a call's options, or null.
const char* fault_of(const CallType& type) {
  const CallOptions& options = type.options;
  if (!(options.rate >= 0)) return "needs a rate of 0 or more calls a second";
  if (type.reply != nullptr && (options.to == To::everyone || options.to == To::others)) {
    return "has a reply, so it must go to one side and not to many";
  }
  if (type.target != nullptr) return nullptr;
  if (options.to == To::owner) return "has no Target, so it has no owner to go to";
  if (options.callers == Callers::server || options.callers == Callers::anyone) return nullptr;
  return "has no Target, so it must say who may call it: Callers::server or Callers::anyone";
}

}  // namespace

absl::Status SendOptions::validate() const {
  if (!(rate >= 0 && std::isfinite(rate))) {
    return absl::InvalidArgumentError(
        absl::StrCat("the send rate is ", rate, ": give updates a second, or zero for every tick"));
  }
  if (!(importance >= 0.125F && importance <= 8)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the importance is ", importance, ": give one from 0.125 to 8"));
  }
  return absl::OkStatus();
}

void detail::FieldLister::enter(const char* name) {
  const std::size_t number = path_.back().members++;
  path_.push_back({.outer_size = name_.size()});
  if (!name_.empty()) name_ += '.';
  name_ += name != nullptr ? name : std::to_string(number);
}

void detail::FieldLister::leave() {
  name_.resize(path_.back().outer_size);
  path_.pop_back();
}

void detail::FieldLister::leaf(const std::byte* address, const FieldShape& shape,
                               const FieldOptions& options) {
  // As numbers, because a faulty `serialize` may pass an address in another object.
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(prototype_);
  fields_.push_back({.name = name_, .offset = offset, .shape = shape, .options = options});
}

Schema& Schema::add(EntityType type) {
  status_.Update(complete(type, entity_types_));
  if (status_.ok()) entity_types_.push_back(std::move(type));
  return *this;
}

Schema& Schema::set_input(InputType type) {
  if (input_type_) {
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat("input type ", quote(type.name), " comes after ", quote(input_type_->name),
                     ", and a schema has one: make it a struct or a variant of both")));
  }
  input_type_ = std::move(type);
  return *this;
}

Schema& Schema::add(CallType type) {
  const auto refuse = [&](const auto&... parts) -> Schema& {
    status_.Update(absl::InvalidArgumentError(absl::StrCat("call ", quote(type.name), parts...)));
    return *this;
  };
  for (const CallType& other : call_types_) {
    if (other.name == type.name) return refuse(" is declared twice");
    if (other.message->value == type.message->value) {
      return refuse(" is the same struct as ", quote(other.name));
    }
  }
  if (const char* fault = fault_of(type)) return refuse(" ", fault);
  if (type.target != nullptr &&
      std::ranges::find(entity_types_, type.target, &EntityType::value) == entity_types_.end()) {
    return refuse(" has a Target that is no entity type: declare that first");
  }
  type.options.callers = type.options.callers.value_or(Callers::owner);
  call_types_.push_back(std::move(type));
  return *this;
}

absl::Status Schema::set_delivery(std::string_view type, std::string_view field,
                                  FieldDelivery delivery) {
  const std::string which = absl::StrCat("field ", quote(field), " of entity type ", quote(type));
  if (seal_.set) {
    return absl::FailedPreconditionError(absl::StrCat("the schema is in use, so the delivery of ",
                                                      which, " is settled: set it before that"));
  }
  const auto found = std::ranges::find(entity_types_, type, &EntityType::name);
  bool any = false;
  for (Field& each : found == entity_types_.end() ? std::span<Field>() : found->fields) {
    if (each.name != field && !each.name.starts_with(std::string(field) + ".")) continue;
    each.options.delivery = delivery;
    any = true;
  }
  if (!any) return absl::NotFoundError(absl::StrCat("the schema has no ", which));
  lay_out(*found);
  return absl::OkStatus();
}

const Schema& Schema::seal() const {
  seal_.set = true;
  return *this;
}

}  // namespace tickwire
