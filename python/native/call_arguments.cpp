#include "call_arguments.h"

#include <utility>

#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

class RecursionGuard {
 public:
  RecursionGuard() {
    check_stack();
    if (Py_EnterRecursiveCall(" in the arguments of a jitted function") != 0)
      throw nb::python_error();
  }
  RecursionGuard(const RecursionGuard&) = delete;
  RecursionGuard& operator=(const RecursionGuard&) = delete;
  ~RecursionGuard() { Py_LeaveRecursiveCall(); }
};

/// Nothing if it has a lone surrogate.
std::optional<std::string_view> utf8_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const first = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (first != nullptr) return std::string_view(first, size);
  PyErr_Clear();
  return std::nullopt;
}

}  // namespace

CallArguments::CallArguments(std::span<PyObject* const> positional, nb::handle keywords) {
  described_.reserve(2 * positional.size() + 8);
  inputs_.reserve(positional.size());
  add_tag(Tag::tuple, positional.size());
  for (const nb::handle object : positional) add(object);
  if (keywords.is_valid() && PyDict_Size(keywords.ptr()) > 0) add_dict(keywords);

  auto next = inputs_.begin();  // They have stopped moving.
  for (detail::Argument& argument : described_) {
    if (argument.kind == detail::Argument::Kind::array)
      argument.pointer = &(next++)->borrowed.array;
  }
}

nb::list CallArguments::arrays() const {
  nb::list all;
  for (const Input& input : inputs_) all.append(input.given);
  return all;
}

nb::list CallArguments::tokens() const {
  nb::list all;
  for (const nb::object& token : tokens_) all.append(token);
  return all;
}

void CallArguments::add(nb::handle object) {
  const PyTypeObject* const type = Py_TYPE(object.ptr());
  if (type == &PyFloat_Type) {
    add_tag(Tag::real);
    described_.push_back(detail::to_argument(PyFloat_AsDouble(object.ptr())));
  } else if (type == &PyBool_Type) {
    add_tag(Tag::boolean);
    described_.push_back(detail::to_argument(object.ptr() == Py_True));
  } else if (std::int64_t number = 0; type == &PyLong_Type && nb::try_cast(object, number)) {
    add_tag(Tag::integer);
    described_.push_back(detail::to_argument(number));
  } else if (object.is_none()) {
    add_tag(Tag::none);
  } else if (type == &PyTuple_Type || type == &PyList_Type) {
    add_members(type == &PyTuple_Type ? Tag::tuple : Tag::list, object);
  } else if (type == &PyDict_Type) {
    add_dict(object);
  } else if (type != &PyUnicode_Type || !add_text(object)) {
    std::optional<Borrowed> array = try_borrow(object);
    array ? add_array(object, std::move(*array)) : add_uncommon(object);
  }
}

void CallArguments::add_uncommon(nb::handle object) {
  if (nb::isinstance<DynamicArgument>(object)) {
    const auto& [array, owner] = nb::cast<const DynamicArgument&>(object);
    add_array(object, {array.array(), owner}, array.marks());
  } else if (PyTuple_Check(object.ptr()) && nb::hasattr(object.type(), "_fields")) {
    add_static(object.type());
    add_members(Tag::tuple, object);
  } else if (nb::hasattr(object.type(), "_is_traced")) {
    has_tensor_ = true;
  } else {
    const nb::object& text = texts_.emplace_back(add_static(object));
    described_.push_back(detail::to_argument(utf8_of(text).value()));
    described_.back().kind = detail::Argument::Kind::object;
  }
}

void CallArguments::add_array(nb::handle given, Borrowed borrowed, std::uint8_t dynamic_axes) {
  if (is_numpy_subclass(given))
    call_python(nb::module_::import_("jitkeep._tracing.tensor").attr("refuse_subclass"), given);
  add_tag(is_numpy_scalar(given) ? Tag::scalar : Tag::array);  // `x += 1` tells them apart.
  described_.push_back({detail::Argument::Kind::array, dynamic_axes, nullptr});
  inputs_.push_back({nb::borrow(given), std::move(borrowed)});
}

bool CallArguments::add_text(nb::handle object) {
  const std::optional<std::string_view> text = utf8_of(object);
  if (!text) return false;
  texts_.push_back(nb::borrow(object));
  add_tag(Tag::text);
  described_.push_back(detail::to_argument(*text));
  return true;
}

void CallArguments::add_members(Tag tag, nb::handle sequence) {
  const RecursionGuard guard;
  const nb::tuple members(sequence);  // A list could change meanwhile.
  add_tag(tag, members.size());
  for (const nb::handle member : members) add(member);
}

void CallArguments::add_dict(nb::handle dict) {
  const RecursionGuard guard;
  add_tag(Tag::dict, PyDict_Size(dict.ptr()));
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict.ptr(), &position, &key, &value) != 0;) {
    const nb::object kept = nb::borrow(value);
    add_key(nb::borrow(key));
    add(kept);
  }
}

// As structure, so that messages do not count it as an argument.
void CallArguments::add_key(nb::handle key) {
  const auto text = PyUnicode_CheckExact(key.ptr()) ? utf8_of(key) : std::nullopt;
  if (!text) {
    add_static(key);
    return;
  }
  add_tag(Tag::key, text->size());
  for (std::size_t done = 0; done < text->size(); done += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    text->copy(reinterpret_cast<char*>(&word), sizeof word, done);
    add_word(word);
  }
}

nb::object CallArguments::add_static(nb::handle object) {
  const nb::object found =
      call_python(nb::module_::import_("jitkeep._keys.encoder").attr("describe_static"), object);
  std::array<std::uint64_t, 2> digest{};
  to_text(found[0]).copy(reinterpret_cast<char*>(digest.data()), sizeof digest);
  add_tag(Tag::object);
  for (const std::uint64_t word : digest) add_word(word);
  for (const nb::handle token : found[1]) tokens_.push_back(nb::borrow(token));
  return found[2];
}

}  // namespace jitkeep::python
