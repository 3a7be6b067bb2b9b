#pragma once

// What a recording holds, as JSON.

#include <nlohmann/json_fwd.hpp>
#include <ostream>

#include "record/reader.h"

namespace tickwire::cli {

using Json = nlohmann::json;

/// One line of ASCII, whatever bytes the strings hold.
std::string to_text(const Json& value);

/// It writes text directly: a tree of JSON values would take ten times the time and the memory.
class RecordingPrinter {
 public:
  /// Both must outlive it.
  RecordingPrinter(std::ostream& out, const recording::Reader& reader);

  /// An array of the entities at the reader's tick, one a line.
  void print_entities();
  /// A line for what `changes` names, which must be of the reader's tick. None if that is nothing.
  void print_changes(const Commit& changes);

 private:
  struct Type {
    const recording::Population& population;
    std::span<const DescribedField> fields;
    /// These are quoted, and the fields' have their colon.
    std::string name;
    std::vector<std::string> field_names;
    std::vector<ItemPrinter> items;
    std::vector<std::uint32_t> all_fields;
  };

  /// Starts an item of a list, and passes on the text so far once there is enough of it.
  void begin_item(const char* gap = "");
  void open_entity(const Type& type, recording::Seat seat);
  void print_entity(const Type& type, recording::Seat seat, std::span<const std::uint32_t> fields);
  void print_changed(const Type& type, const Commit::Changes& changes);
  void flush();

  std::ostream& out_;
  const recording::Reader& reader_;
  std::vector<Type> types_;
  std::string text_;
  recording::Buffer struct_;
};

}  // namespace tickwire::cli
