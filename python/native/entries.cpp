// Python's own objects in the memory tier, and bytes in the other tiers.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <chrono>

#include <jitkeep/detail/adapter.h>
#include <jitkeep/detail/blob.h>

#include "definitions.h"
#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

using detail::Adapter;
using detail::BlobRequest;
using detail::ObjectRecipe;
using detail::ObjectTable;

constexpr std::size_t kLongestIr = 1 << 20;

/// Of a jitkeep._entries.Key.
detail::ObjectKey to_key(nb::handle key) {
  const std::string kind = to_text(key.attr("kind"));
  const std::string content = to_text(key.attr("content"));
  detail::ObjectKey made{.content = {{"foreign", kind}, {"content", content}},
                         .variant = to_named_texts(key.attr("variant")),
                         .function = to_text(key.attr("function")),
                         .signature = to_text(call_python(key.attr("signature"))),
                         .request = to_named_texts(call_python(key.attr("request"))),
                         .hints = to_named_texts(key.attr("hints"))};
  const nb::bytes digest = to_bytes(detail::digest(content).view().substr(0, 6));
  made.request.emplace_back("kind", kind);
  made.hints.emplace_back(to_text(key.attr("content_title")), to_text(digest.attr("hex")()));
  return made;
}

ObjectRecipe::Value to_value(const nb::object& sized) {
  const auto bytes = nb::cast<std::size_t>(sized[1]);
  return {to_ref(sized[0], bytes), bytes};
}

ObjectRecipe::Serialized to_serialized(const nb::object& object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {view_of(bytes), to_ref(bytes, bytes.size())};
}

/// Of a jitkeep._entries.Recipe.
ObjectRecipe to_recipe(nb::handle given, GilScope& gil) {
  ObjectRecipe recipe{.key = to_key(given.attr("key")),
                      .instance = to_text(given.attr("instance"))};
  recipe.build = [given, &gil] {
    return gil.with_gil([&] { return to_value(call_python(given.attr("build"))); });
  };
  if (!given.attr("print_ir").is_none()) {
    recipe.print_ir = [given, &gil] {
      return gil.with_gil([&] { return to_text(call_python(given.attr("print_ir"))); })
          .substr(0, kLongestIr);
    };
  }
  if (given.attr("serialize").is_none()) return recipe;
  recipe.serialize = [given, &gil](const void* object) {
    return gil.with_gil([&] {
      const nb::object bytes = call_python(given.attr("serialize"), from_ref(object));
      return bytes.is_none() ? std::nullopt : std::optional(to_serialized(bytes));
    });
  };
  recipe.deserialize = [given, &gil](ObjectRecipe::Serialized stored) {
    return gil.with_gil([&] {
      const nb::bytes bytes = to_bytes(stored.view);
      stored = {};  // Or the value would be a third copy.
      return to_value(call_python(given.attr("deserialize"), bytes));
    });
  };
  return recipe;
}

Digest to_digest(const nb::bytes& bytes) {
  Digest digest;
  view_of(bytes).copy(digest.bytes.data(), digest.bytes.size());
  return digest;
}

nb::object find(const ObjectTable& table, const nb::bytes& signature) {
  const PyRef known = table.find(to_digest(signature));
  return known ? nb::borrow(from_ref(known.get())) : nb::none();
}

nb::object install(const ObjectTable& table, const nb::bytes& signature, std::size_t bytes,
                   nb::handle given) {
  GilScope gil;
  const Digest digest = to_digest(signature);
  const ObjectRecipe recipe = to_recipe(given, gil);
  gil.release();
  const PyRef object = table.install(digest, bytes, recipe);
  gil.acquire();
  return nb::borrow(from_ref(object.get()));
}

nb::tuple obtain(const Adapter& adapter, nb::handle given, nb::handle callback, bool is_reload) {
  GilScope gil;
  const ObjectRecipe recipe = to_recipe(given, gil);
  const std::string name = to_text(callback);
  gil.release();
  const auto [object, key] = adapter.obtain(recipe, name, is_reload);
  gil.acquire();
  return nb::make_tuple(from_ref(object.get()), key);
}

Digest insert(const Adapter& adapter, nb::handle key, nb::object object, std::size_t bytes,
              std::int64_t cost_ns, bool is_reload) {
  const detail::ObjectKey made = to_key(key);
  const ObjectRecipe::Value value{to_ref(std::move(object), bytes), bytes,
                                  std::chrono::nanoseconds(cost_ns)};
  return without_gil([&] { return adapter.insert(made, value, is_reload); });
}

nb::object bytes_or_none(const std::optional<std::string>& bytes) {
  return bytes ? nb::object(to_bytes(*bytes)) : nb::none();
}

void store_blob(BlobRequest& request, const nb::bytes& bytes, std::int64_t compile_ns,
                nb::handle source) {
  const std::string text = to_text(source).substr(0, kLongestIr);
  without_gil([&, view = view_of(bytes)] {
    request.store(view, std::chrono::nanoseconds(compile_ns), text);
  });
}

void define_blobs(nb::module_& module) {
  nb::class_<BlobRequest>(module, "BlobRequest")
      .def("__init__",
           [](BlobRequest* self, nb::handle key) { new (self) BlobRequest(to_key(key)); })
      .def("load_or_claim",
           [](BlobRequest& self) {
             return bytes_or_none(without_gil([&] { return self.load_or_claim(); }));
           })
      .def("store", store_blob)
      .def("abandon", &BlobRequest::abandon, kWithoutGil);
  module.def("get_blob", [](nb::handle key) {
    return bytes_or_none(without_gil([made = to_key(key)] { return detail::get_blob(made); }));
  });
  module.def("put_blob", [](nb::handle key, const nb::bytes& bytes, std::int64_t compile_ns) {
    without_gil([made = to_key(key), view = view_of(bytes), compile_ns] {
      detail::put_blob(made, view, std::chrono::nanoseconds(compile_ns));
    });
  });
  module.def("peek_blob", [](nb::handle key) {
    return bytes_or_none(without_gil([made = to_key(key)] { return detail::peek_blob(made); }));
  });
  module.def("offer_blob", [](nb::handle key, const nb::bytes& bytes) {
    without_gil([made = to_key(key), view = view_of(bytes)] { detail::offer_blob(made, view); });
  });
  module.def("erase_blob", [](nb::handle key) {
    return without_gil([made = to_key(key)] { return detail::erase_blob(made); });
  });
  module.def("count_blobs", detail::count_blobs, kWithoutGil);
  module.def("erase_blobs", detail::erase_blobs, kWithoutGil);
}

}  // namespace

void define_entries(nb::module_& module) {
  define_blobs(module);
  nb::class_<Digest>(module, "Digest").doc() = "The key of an entry in memory.";
  nb::class_<Adapter>(module, "Adapter")
      .def(nb::init<std::string>())
      .def("obtain", obtain)
      .def("insert", insert)
      .def("touch", &Adapter::touch)
      .def("erase", &Adapter::erase)
      .def("expect", &Adapter::expect)
      .def("limit", &Adapter::limit)
      .def("explicit_limit", &Adapter::explicit_limit)
      .def("reserve", &Adapter::reserve, kWithoutGil)
      .def("shrink", &Adapter::shrink, kWithoutGil)
      .def("clear", &Adapter::clear, kWithoutGil);
  nb::class_<ObjectTable>(module, "Table")
      .def("__init__",
           [](ObjectTable* self, nb::handle name) { new (self) ObjectTable(to_text(name)); })
      .def("find", find)
      .def("install", install)
      .def("clear", &ObjectTable::clear, kWithoutGil);
  module.def("warn", [](nb::handle message) { detail::warn(to_text(message)); });
  module.def("summary", [] { return to_str(without_gil(detail::summary)); });
}

}  // namespace jitkeep::python
