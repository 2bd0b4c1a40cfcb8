#include "gil_scope.h"

#include <new>
#include <stdexcept>
#include <string>

#include "text.h"

namespace jitkeep::python {
namespace {

/// Reaches every thread that waited for the builder.
struct PythonException : std::runtime_error {
  PythonException(const std::string& message, PyRef raised)
      : runtime_error(message), exception(std::move(raised)) {}
  PyRef exception;
};

/// Ends only its own thread's call.
struct PythonInterrupt : Interrupted {
  explicit PythonInterrupt(PyRef raised) : exception(std::move(raised)) {}
  PyRef exception;
};

void set_error(nb::handle exception) { PyErr_SetObject(exception.type().ptr(), exception.ptr()); }

/// Throws again what is not ours.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const PythonException& raised) {
    set_error(from_ref(raised.exception.get()));
  } catch (const PythonInterrupt& raised) {
    set_error(from_ref(raised.exception.get()));
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("jitkeep._errors").attr("Error");
    const nb::tuple text =
        nb::make_tuple(to_str(error.what()), to_str(detail::name_of_code(error.code())));
    unless_exiting([&] { PyErr_SetObject(type.ptr(), text.ptr()); });
  }
}

}  // namespace

void GilScope::release() {
  if (saved_ != nullptr) return;
  interrupts_.emplace([this] {
    run_signal_handlers();
    return false;
  });
  saved_ = PyEval_SaveThread();
}

void GilScope::restore_thread() {
  unless_exiting([this] { PyEval_RestoreThread(std::exchange(saved_, nullptr)); });
  interrupts_.reset();
}

// Not through `with_gil`, which would end the scope that is asking.
void GilScope::run_signal_handlers() {
  unless_exiting([this] { PyEval_RestoreThread(saved_); });
  std::exception_ptr raised;
  if (unless_exiting(PyErr_CheckSignals) != 0)
    raised =
        std::make_exception_ptr(PythonInterrupt(to_ref(nb::borrow(nb::python_error().value()))));
  PyEval_SaveThread();
  if (raised) std::rethrow_exception(raised);
}

void GilScope::throw_without_gil(const nb::python_error& error) {
  PyRef exception = to_ref(nb::borrow(error.value()));
  if (!error.matches(PyExc_Exception)) throw PythonInterrupt(std::move(exception));
  const nb::object text =
      nb::steal(unless_exiting([&] { return PyObject_Repr(error.value().ptr()); }));
  PyErr_Clear();
  throw PythonException(text.is_valid() ? to_text(text) : "an exception", std::move(exception));
}

void raise_in_python() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void translate_errors() { nb::register_exception_translator(translate); }

}  // namespace jitkeep::python
