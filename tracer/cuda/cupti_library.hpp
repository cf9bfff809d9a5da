// CUPTI 12 or 13, found at run time. It is never linked, and never finalised.
#pragma once

#include <cupti.h>

#include <string_view>

#include "tracer/devices/backend.hpp"

namespace prof::cuda {

struct Cupti {
  using Symbol = backend::Symbol;

  // Throws with CUPTI's own words for a failure.
  void check(CUptiResult result, std::string_view call) const;

  void* library;
  std::uint32_t version = 0;  // 18 to 28 for CUDA 12, then as in 130001
  decltype(&cuptiGetVersion) get_version = Symbol(library, "cuptiGetVersion");
  decltype(&cuptiGetResultString) result_string = Symbol(library, "cuptiGetResultString");
  decltype(&cuptiGetTimestamp) timestamp = Symbol(library, "cuptiGetTimestamp");
  decltype(&cuptiSubscribe) subscribe = Symbol(library, "cuptiSubscribe");
  decltype(&cuptiSubscribe_v2) subscribe_v2 = Symbol(library, "cuptiSubscribe_v2", false);
  decltype(&cuptiEnableCallback) enable_callback = Symbol(library, "cuptiEnableCallback");
  decltype(&cuptiGetCallbackName) callback_name = Symbol(library, "cuptiGetCallbackName");
  decltype(&cuptiSetThreadIdType) set_thread_id_type = Symbol(library, "cuptiSetThreadIdType");
  decltype(&cuptiGetContextId) context_id = Symbol(library, "cuptiGetContextId");
  decltype(&cuptiGetDeviceId) device_id = Symbol(library, "cuptiGetDeviceId");
  decltype(&cuptiGetGraphNodeId) graph_node_id = Symbol(library, "cuptiGetGraphNodeId");
  decltype(&cuptiActivityRegisterCallbacks) register_buffers =
      Symbol(library, "cuptiActivityRegisterCallbacks");
  decltype(&cuptiActivitySetAttribute) set_attribute = Symbol(library, "cuptiActivitySetAttribute");
  decltype(&cuptiActivityEnable) enable = Symbol(library, "cuptiActivityEnable");
  decltype(&cuptiActivityDisable) disable = Symbol(library, "cuptiActivityDisable");
  decltype(&cuptiActivityEnableAllSyncRecords) all_sync_records =
      Symbol(library, "cuptiActivityEnableAllSyncRecords", false);
  decltype(&cuptiActivityFlushAll) flush = Symbol(library, "cuptiActivityFlushAll");
  decltype(&cuptiActivityGetNextRecord) next_record = Symbol(library, "cuptiActivityGetNextRecord");
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records =
      Symbol(library, "cuptiActivityGetNumDroppedRecords");
};

// Only once a driver is known to be there: some versions crash without one. Throws if none is
// found.
const Cupti& load_cupti();
// Null until load_cupti() has succeeded.
const Cupti* loaded_cupti();

}  // namespace prof::cuda
