#pragma once

#include <array>
#include <memory_resource>
#include <span>
#include <vector>

#include <jitkeep/detail/function.h>

#include "arrays.h"

namespace jitkeep::python {

/// The arguments of a Python call as the library takes them. Python has no static types to tell
/// them apart, so each value follows a tag, which is sent as the size of a list.
class CallArguments {
 public:
  /// `keywords` may be null.
  CallArguments(std::span<PyObject* const> positional, nb::handle keywords);
  CallArguments(const CallArguments&) = delete;
  CallArguments& operator=(const CallArguments&) = delete;
  ~CallArguments() = default;

  std::span<const detail::Argument> described() const { return described_; }

  /// Then the call is part of a trace, and `described` is of no use.
  bool has_tensor() const { return has_tensor_; }

  /// The objects that were taken as arrays, in their order.
  nb::list arrays() const;

  /// Equal static values get the same signature only while these live.
  nb::list tokens() const;

 private:
  enum class Tag : std::uint8_t {
    array,
    scalar,
    none,
    boolean,
    integer,
    real,
    text,
    object,
    tuple,
    list,
    dict,
    key
  };

  struct Input {
    nb::object given;
    Borrowed borrowed;
  };

  void add(nb::handle object);
  void add_uncommon(nb::handle object);
  void add_array(nb::handle given, Borrowed borrowed, std::uint8_t dynamic_axes = 0);
  bool add_text(nb::handle object);
  void add_members(Tag tag, nb::handle sequence);
  void add_dict(nb::handle dict);
  void add_key(nb::handle key);
  nb::object add_static(nb::handle object);  ///< Gives its description.
  void add_tag(Tag tag, std::uint64_t number = 0) {
    add_word(static_cast<std::uint64_t>(tag) | number << 8U);
  }
  void add_word(std::uint64_t word) {
    described_.push_back({detail::Argument::Kind::list, word, nullptr});
  }

  std::array<std::byte, 1024> storage_;  // Not zeroed: that would show in a warm call.
  std::pmr::monotonic_buffer_resource memory_{storage_.data(), storage_.size()};
  std::pmr::vector<detail::Argument> described_{&memory_};
  std::pmr::vector<Input> inputs_{&memory_};
  std::vector<nb::object> texts_;  ///< Another thread may empty the list that they were in.
  std::vector<nb::object> tokens_;
  bool has_tensor_ = false;
};

}  // namespace jitkeep::python
