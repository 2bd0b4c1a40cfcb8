// The API's streams, events, captures and graphs.
#include <cudaTypedefs.h>

#include <algorithm>
#include <utility>

#include "state.h"

using namespace driver_double;

// The form that every driver since CUDA 11.3 has, and that newer headers no longer declare.
#undef cuStreamGetCaptureInfo_v2
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;

namespace {

const Position& position_of(CUevent event) {
  insist_is_safe_for_captures();
  insist(!alive(event).was_captured, "the event was recorded in a capture");
  return event->position;
}

CUresult destroy_graph(const char* function, CUgraph graph) {
  return api(function, [&](State& state) {
    insist(!std::exchange(graph->destroyed, true), "it was destroyed before");
    std::ranges::move(graph->user_objects, std::back_inserter(state.dying_user_objects));
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return api(__func__, [&](State& state) {
    *stream = &make(state.streams);
    (*stream)->blocking = flags != CU_STREAM_NON_BLOCKING;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return api(__func__, [&](State&) { alive(stream).destroyed = true; });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return api(__func__, [&](State&) {
    insist_is_safe_for_captures();
    CUstream_st& stream = stream_for(handle);
    insist(!stream.capture, "it would break a capture");
    enqueue(stream, {});
    finish(end_of(stream));
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return api(__func__, [&](State& state) {
    insist(flags == CU_EVENT_DISABLE_TIMING, "an event with timing is slow");
    *event = &make(state.events);
  });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return api(__func__, [&](State& state) {
    require(!state.refuses_event_records, CUDA_ERROR_INVALID_HANDLE);
    CUstream_st& stream = in_current_context(&stream_for(handle));
    in_current_context(event).position = end_of(stream);
    event->capture = stream.capture;
    event->was_captured = stream.capture != nullptr;
  });
}

CUresult cuEventQuery(CUevent event) {
  return api(__func__, [&](State&) {
    const auto [stream, after] = position_of(event);
    require(stream == nullptr || stream->finished >= after, CUDA_ERROR_NOT_READY);
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return api(__func__, [&](State&) { finish(position_of(event)); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  return api(__func__, [&](State&) {
    CUstream_st& stream = stream_for(handle);
    const std::shared_ptr<Capture> capture = alive(event).capture.lock();
    insist(stream.capture == nullptr || stream.capture == capture,
           "it crosses the edge of a capture");
    if (!capture) {
      enqueue(stream, {.waits_for = {event->position}});
    } else if (!stream.capture) {
      stream.capture = capture;
      capture->unjoined.insert(&stream);
    } else {
      capture->unjoined.erase(event->position.stream);
    }
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return api(__func__, [&](State&) { std::swap(*mode, ThreadState::get().capture_mode); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return api(__func__, [&](State& state) {
    alive(stream).capture = std::make_shared<Capture>(
        Capture{&make(state.graphs), mode, ++state.last_id, std::this_thread::get_id(), {}});
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return api(__func__, [&](State& state) {
    const std::shared_ptr<Capture> capture = alive(stream).capture;
    for (CUstream_st& member : state.streams) {
      if (member.capture == capture) member.capture = nullptr;
    }
    insist(capture && capture->unjoined.empty(), "a stream did not join the capture again");
    *graph = capture->graph;
  });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** /*dependencies*/,
                                   size_t* /*count*/) {
  return api(__func__, [&](State&) {
    const Capture* const capture = stream_for(stream).capture.get();
    *status = capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture != nullptr && id != nullptr) *id = capture->id;
    if (capture != nullptr && graph != nullptr) *graph = capture->graph;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return cuStreamGetCaptureInfo_v2(stream, status, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuUserObjectCreate(CUuserObject* object, void* value, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  return api(__func__, [&](State& state) {
    require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            CUDA_ERROR_INVALID_VALUE);
    *object = &state.user_objects.emplace_back();
    (*object)->reference.reset(value, [destroy](void* dying) {
      ThreadState::get().in_callback = true;
      destroy(dying);
      ThreadState::get().in_callback = false;
    });
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  return api(__func__, [&](State&) {
    require(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, CUDA_ERROR_INVALID_VALUE);
    alive(graph).user_objects.push_back(std::move(object->reference));
  });
}

// An executable graph is a copy of the graph.
CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return api(__func__, [&](State& state) {
    *executable = reinterpret_cast<CUgraphExec>(&state.graphs.emplace_back(alive(graph)));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return api(__func__, [&](State&) {
    const CUgraph_st& graph = alive(reinterpret_cast<CUgraph>(executable));
    for (const Work& work : graph.work) enqueue(stream_for(stream), work);
    enqueue(stream_for(stream), {.user_objects = graph.user_objects});
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy_graph(__func__, graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return destroy_graph(__func__, reinterpret_cast<CUgraph>(executable));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
