// Text between the two languages. Bytes that are not UTF-8 never cause an error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/detail/foreign.h>

#include "py_ref.h"

namespace jitkeep::python {

inline nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

inline nb::object to_str(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

inline nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Of a str or of bytes.
inline std::string to_text(nb::handle object) {
  if (PyUnicode_Check(object.ptr()))
    return to_text(checked(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "backslashreplace")));
  char* first = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(object.ptr(), &first, &size) != 0) throw nb::python_error();
  return {first, static_cast<std::size_t>(size)};
}

inline std::vector<std::string> to_texts(nb::handle sequence) {
  std::vector<std::string> texts;
  for (const nb::handle item : sequence) texts.push_back(to_text(item));
  return texts;
}

inline detail::NamedTexts to_named_texts(nb::handle mapping) {
  detail::NamedTexts texts;
  for (const nb::handle item : mapping.attr("items")())
    texts.emplace_back(to_text(item[0]), to_text(item[1]));
  return texts;
}

template <class... Args>
[[noreturn]] void raise(PyObject* type, const char* format, Args... args) {
  PyErr_Format(type, format, args...);
  throw nb::python_error();
}

}  // namespace jitkeep::python
