#pragma once

#include <millrace/core/text.hpp>
#include <millrace/engine/fusions.hpp>

namespace millrace {

MILLRACE_API Index OperationList::count(std::string_view pass) const {
  Index times = 0;
  for (const std::string& name : fusions) times += name == pass ? 1 : 0;
  return times;
}

MILLRACE_API std::ostream& operator<<(std::ostream& out, const OperationList& list) {
  out << "forward\n";
  for (const std::string& line : list.forward) out << "  " << line << '\n';
  if (!list.backward.empty()) out << "backward\n";
  for (const std::string& line : list.backward) out << "  " << line << '\n';
  std::string counts;
  for (const std::string& name : list.fusions) {
    const std::string entry = detail::text(' ', name, " (", list.count(name), ')');
    if (counts.find(entry) == std::string::npos) counts += entry;
  }
  return out << "fusions:" << (counts.empty() ? " none" : counts) << '\n';
}

}  // namespace millrace
