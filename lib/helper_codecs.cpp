// The codecs of the helper's protocols.

#include "debugger_stop/inspection_protocol.hpp"
#include "debugger_stop/local_protocol.hpp"
#include "debugger_stop/starter_protocol.hpp"
#include "debugger_stop/wire_codec.hpp"

namespace debugger_stop {

template std::string encode(const HelperMessage&);
template std::string encode(const StarterMessage&);
template std::string encode(const HelperNotice&);
template std::string encode(const AgentNotice&);
template std::string encode(const Inspection&);
template std::string encode(const InspectionAnswer&);
template Inspection decode(std::string_view);
template InspectionAnswer decode(std::string_view);
template HelperNotice decode(std::string_view);
template AgentNotice decode(std::string_view);
template HelperMessage decode(std::string_view);
template StarterMessage decode(std::string_view);

}  // namespace debugger_stop
