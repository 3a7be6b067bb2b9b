// Declares a C struct to a `Schema` as its templates declare a C++ one.

#include <absl/strings/str_join.h>

#include "c_api/boundary.h"
#include "c_api/type.h"
#include "c_api/untyped.h"
#include "schema/items.h"

namespace tickwire::c_api {
namespace {

constexpr std::size_t kMaxVars = 4096;

/// What a member does not say, it takes from its struct.
FieldOptions inherit(FieldOptions options, const FieldOptions& own) {
  const auto take = [&](auto member) {
    if (own.*member != FieldOptions{}.*member) options.*member = own.*member;
  };
  using F = FieldOptions;
  std::apply([&](auto... members) { (take(members), ...); },
             std::tuple(&F::step, &F::rotation_step, &F::range, &F::delivery, &F::detection,
                        &F::readers, &F::writer, &F::locates));
  return options;
}

/// Finds the fields of an entity type, as `FieldProbe` does, and its variables.
struct Flattener {
  tw_type& type;
  std::vector<Field> fields;

  void visit_members(const Shape& shape, const std::string& prefix, std::size_t offset,
                     const FieldOptions& options) {
    for (const Shape::Member& member : shape.members) {
      visit(*member.shape, prefix + member.name, offset + member.offset,
            inherit(options, member.options));
    }
  }

  void visit(const Shape& shape, const std::string& name, std::size_t offset,
             FieldOptions options) {
    if (type.vars.size() == kMaxVars) refuse("it has over ", kMaxVars, " members: use a TW_LIST");
    type.vars.push_back({type, name, offset, shape});
    type.vars_by_name.try_emplace(type.vars.back().name, &type.vars.back());
    const auto leaf = [&](const char* suffix, const FieldShape& holds) {
      fields.push_back({name + suffix, offset, holds, options});
    };
    if (shape.is_span() || (shape.is_byte_array() && !options.range.declared())) {
      const ShapeCodec& codec = type.codecs.emplace_back(shape, type.owner_of(offset) - offset);
      return leaf("", {.kind = codec.kind(), .size = shape.bytes, .codec = &codec});
    }
    switch (shape.form) {
      case Shape::Form::structure:
        return visit_members(shape, name + ".", offset, options);
      case Shape::Form::array:
        for (std::size_t i = 0; i * shape.item->bytes < shape.bytes; ++i) {
          visit(*shape.item, absl::StrCat(name, ".", i), offset + (i * shape.item->bytes), options);
        }
        return;
      case Shape::Form::rotation:
        return leaf("", {.kind = FieldKind::rotation, .size = shape.bytes});
      case Shape::Form::pose:
        return leaf("", {.kind = FieldKind::pose, .size = shape.bytes});
      case Shape::Form::reference:
        if (!options.range.declared()) options.range = enum_range(EntityId{});
        return leaf(".id", shape.number);
      default:
        return leaf(shape.form == Shape::Form::press ? ".pressed" : "", shape.number);
    }
  }
};

/// Throws `Failure` if the default value cannot be saved, which is a fault of its description.
std::size_t default_size_of(const tw_type& type) {
  std::vector<std::byte> bytes;
  const absl::Status status = save_into(bytes, kMaxMessageBytes, [&](BitOutputArchive& ar) {
    ar.clamps = true;
    type.message.save(ar, type.shape->prototype.data());
  });
  if (!status.ok()) refuse(status.message());
  return bytes.size();
}

std::unique_ptr<tw_type> make_type(tw_type::Role role, const std::string& name,
                                   const tw_struct* members) {
  try {
    auto type = std::make_unique<tw_type>(role, name, members);
    if (role != tw_type::Role::entity) default_size_of(*type);
    return type;
  } catch (const Failure& failure) {
    refuse("type ", quote(name), ": ", failure.what());
  }
}

/// Makes a type, has `add` declare it, and keeps the schema's first mistake.
template <typename Add>
const tw_type* declare(tw_schema* schema, tw_type::Role role, const char* name,
                       const tw_struct* members, Add add,
                       const char* function = __builtin_FUNCTION()) {
  const auto body = [&]() -> const tw_type* {
    static_cast<void>(given(schema, "the schema")->checked());
    std::shared_ptr<tw_type> type = make_type(role, given(name, "the name"), members);
    type->index = schema->types.size();
    schema->types.push_back(type);
    add(*type);
    if (!schema->schema.status().ok()) refuse(schema->schema.status().message());
    return type.get();
  };
  const tw_type* declared = guarded(body, function);
  if (declared == nullptr && schema != nullptr) {
    guarded([&] { schema->mistake.Update(status_from(tw_error_code())); });
  }
  return declared;
}

}  // namespace
}  // namespace tickwire::c_api

using namespace tickwire;
using namespace tickwire::c_api;
using detail::Untyped;

const Schema& tw_schema::checked() const {
  if (mistake.ok()) return schema;
  throw Failure(mistake.code(), absl::StrCat("the schema has a mistake: ", mistake.message()));
}

tw_schema* tw_schema_create() {
  return guarded([] { return new tw_schema; });
}

void tw_schema_destroy(tw_schema* schema) { delete schema; }

const tw_type* tw_schema_entity(tw_schema* schema, const char* name, const tw_struct* members,
                                const tw_entity_options* options) {
  return declare(schema, tw_type::Role::entity, name, members, [&](tw_type& type) {
    const auto own = read_tagged(options, "tw_entity_options");
    Flattener flattener{type};
    flattener.visit_members(*type.shape, "", 0, {});
    (schema->schema.*Untyped::kAddEntity)(
        {.name = type.name,
         .options = {.rate = own.rate,
                     .importance = own.importance == 0 ? 1 : own.importance,
                     .always_visible = own.always_visible},
         .fields = std::move(flattener.fields),
         .value = &type,
         .names_same_members = [](std::span<std::byte* const>, std::uint64_t) { return true; }});
  });
}

const tw_type* tw_schema_call(tw_schema* schema, const char* name, const tw_struct* members,
                              const tw_call_options* options) {
  return declare(schema, tw_type::Role::call, name, members, [&](tw_type& type) {
    const auto own = read_tagged(options, "tw_call_options");
    CallType call{.name = type.name,
                  .options = {.to = enum_from(own.to, To::chosen, "tw_to"),
                              .delivery = own.unreliable ? unreliable : reliable,
                              .between_clients = own.between_clients,
                              .rate = own.rate},
                  .message = &type.message};
    if (const int callers = enum_from<int>(own.callers, TW_BY_ANYONE, "tw_callers"); callers != 0) {
      call.options.callers = static_cast<Callers>(callers - TW_BY_SERVER);
    }
    if (own.target != nullptr) {
      call.target = type.target = &checked_type(schema->types, own.target, tw_type::Role::entity);
    }
    if (own.reply != nullptr) {
      type.reply = make_type(tw_type::Role::message, "the reply to " + type.name, own.reply);
      call.reply = &type.reply->message;
    }
    (schema->schema.*Untyped::kAddCall)(std::move(call));
  });
}

const tw_type* tw_schema_input(tw_schema* schema, const char* name, const tw_struct* members) {
  return declare(schema, tw_type::Role::input, name, members, [&](tw_type& type) {
    (schema->schema.*
     Untyped::kSetInputType)({.name = type.name,
                              .value = &type,
                              .message = &type.message,
                              .default_size = std::min(default_size_of(type), kMaxInputBytes)});
  });
}

const tw_type* tw_schema_message(tw_schema* schema, const char* name, const tw_struct* members) {
  return declare(schema, tw_type::Role::message, name, members, [](tw_type&) {});
}

const char* tw_schema_describe(tw_schema* schema) {
  return guarded([&] {
    const std::vector<std::string> lines = given(schema, "the schema")->checked().describe();
    schema->description = absl::StrJoin(lines, "\n");
    return schema->description.c_str();
  });
}

const tw_var* tw_type_var(const tw_type* type, const char* name) {
  return guarded([&] {
    const auto& vars = given(type, "the type")->vars_by_name;
    const auto found = vars.find(absl::string_view(given(name, "the name")));
    if (found != vars.end()) return found->second;
    throw Failure(absl::StatusCode::kNotFound,
                  absl::StrCat("type ", quote(type->name), " has no variable ", quote(name)));
  });
}
