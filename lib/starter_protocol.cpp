#include "debugger_stop/starter_protocol.hpp"

#include "debugger_stop/wire_codec.hpp"

namespace debugger_stop {

template std::string encode(const HelperMessage&);
template std::string encode(const StarterMessage&);
template HelperMessage decode(std::string_view);
template StarterMessage decode(std::string_view);

}  // namespace debugger_stop
