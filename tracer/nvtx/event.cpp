#include "tracer/nvtx/event.hpp"

namespace prof::nvtx {

Event::Event(const Domain* domain, const nvtxEventAttributes_t* attributes) {
  if (domain != nullptr) add(prof_string("domain", domain->name.c_str()));
  if (attributes == nullptr) return;
  read_message(*attributes);
  if (attributes->category != 0) {
    const std::string* name = find_category(domain, attributes->category);
    add(name != nullptr ? prof_string("category", name->c_str())
                        : prof_uint("category", attributes->category));
  }
  if (attributes->colorType == NVTX_COLOR_ARGB) {
    for (unsigned digit = 0; digit < 6; ++digit) {
      color_[6 - digit] = "0123456789abcdef"[attributes->color >> (4 * digit) & 0xf];
    }
    add(prof_string("color", color_.data()));
  }
  read_payload(*attributes);
}

void Event::read_message(const nvtxEventAttributes_t& attributes) {
  const nvtxMessageValue_t& message = attributes.message;
  if (attributes.messageType == NVTX_MESSAGE_TYPE_ASCII && message.ascii != nullptr) {
    name_ = message.ascii;
  } else if (attributes.messageType == NVTX_MESSAGE_TYPE_UNICODE) {
    converted_name_ = to_utf8(message.unicode);
    name_ = converted_name_;
  } else if (attributes.messageType == NVTX_MESSAGE_TYPE_REGISTERED &&
             message.registered != nullptr) {
    name_ = *reinterpret_cast<const std::string*>(message.registered);
  }
}

void Event::read_payload(const nvtxEventAttributes_t& attributes) {
  constexpr const char* kKey = "payload";
  const auto& payload = attributes.payload;
  switch (attributes.payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return add(prof_uint(kKey, payload.ullValue));
    case NVTX_PAYLOAD_TYPE_INT64:
      return add(prof_int(kKey, payload.llValue));
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return add(prof_double(kKey, payload.dValue));
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return add(prof_uint(kKey, payload.uiValue));
    case NVTX_PAYLOAD_TYPE_INT32:
      return add(prof_int(kKey, payload.iValue));
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return add(prof_double(kKey, payload.fValue));
    default:  // None, or an extended payload, which only its schema explains.
      return;
  }
}

}  // namespace prof::nvtx
