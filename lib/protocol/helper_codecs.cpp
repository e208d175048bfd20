// The codecs of the helper's protocols.

#include "debugger_stop/protocol/inspection.hpp"
#include "debugger_stop/protocol/local.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "debugger_stop/wire/codec.hpp"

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
