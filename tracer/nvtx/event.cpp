#include "tracer/nvtx/event.hpp"

namespace prof::nvtx {

Event::Event(const Domain* domain, const nvtxEventAttributes_t* attributes) {
  if (domain != nullptr) add_text("domain", domain->name);
  if (attributes == nullptr) return;
  read_message(*attributes);
  if (attributes->category != 0) {
    if (const std::string* name = find_category(domain, attributes->category)) {
      add_text("category", *name);
    } else {
      add("category", PROF_ARG_UINT, attributes->category);
    }
  }
  if (attributes->colorType == NVTX_COLOR_ARGB) {
    for (unsigned digit = 0; digit < 6; ++digit) {
      color_[6 - digit] = "0123456789abcdef"[attributes->color >> (4 * digit) & 0xf];
    }
    add_text("color", {color_.data(), color_.size()});
  }
  read_payload(*attributes);
}

prof_arg& Event::add(std::string_view key, prof_arg_type type, std::uint64_t bits) {
  prof_arg& arg = args_[arg_count_++];
  arg.key = key.data();
  arg.key_size = key.size();
  arg.type = type;
  arg.append = 0;
  arg.bits = bits;
  return arg;
}

void Event::add_text(std::string_view key, std::string_view text) {
  prof_arg& arg = add(key, PROF_ARG_LABEL, 0);
  arg.data = text.data();
  arg.size = text.size();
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
  const auto set = [this](const prof_arg& value) { add("payload", value.type, value.bits); };
  const auto& payload = attributes.payload;
  switch (attributes.payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return set(prof_uint(nullptr, payload.ullValue));
    case NVTX_PAYLOAD_TYPE_INT64:
      return set(prof_int(nullptr, payload.llValue));
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return set(prof_double(nullptr, payload.dValue));
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return set(prof_uint(nullptr, payload.uiValue));
    case NVTX_PAYLOAD_TYPE_INT32:
      return set(prof_int(nullptr, payload.iValue));
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return set(prof_double(nullptr, payload.fValue));
    default:  // None, or an extended payload, which only its schema explains.
      return;
  }
}

}  // namespace prof::nvtx
