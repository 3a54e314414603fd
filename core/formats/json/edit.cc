#include "core/formats/json/edit.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "rapidjson/memorystream.h"
#include "rapidjson/reader.h"

namespace posenc {
namespace {

constexpr char kSpaces[] = " \t\r\n";

// Where a member lies in the text.
struct Member {
  std::string name;
  size_t space = 0;  // Just after the comma or the brace that comes before it.
  size_t begin = 0;
  size_t value = 0;
  size_t end = 0;
};

// Notes the members of the outermost object that a parser reads.
class MemberFinder
    : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, MemberFinder> {
 public:
  MemberFinder(const std::string& text, size_t start)
      : text_(text),
        start_(start),
        in_(text.data() + start, text.size() - start) {}

  std::vector<Member> Find() && {
    rapidjson::Reader()
        .Parse<rapidjson::kParseNanAndInfFlag |
               rapidjson::kParseNumbersAsStringsFlag |
               rapidjson::kParseStopWhenDoneFlag>(in_, *this);
    return std::move(members_);
  }

  // The end of any value.
  bool Default() {
    if (depth_ == 1) members_.back().end = Offset();
    return true;
  }
  bool StartObject() { return ++depth_ > 0; }
  bool StartArray() { return StartObject(); }
  bool EndObject(size_t /*size*/) { return --depth_ == 0 || Default(); }
  bool EndArray(size_t size) { return EndObject(size); }

  bool Key(const char* data, size_t size, bool /*copy*/) {
    if (depth_ != 1) return true;
    const size_t space =
        1 + (members_.empty() ? start_ : text_.find(',', members_.back().end));
    members_.push_back(
        {std::string(data, size), space, text_.find('"', space),
         text_.find_first_not_of(kSpaces, text_.find(':', Offset()) + 1)});
    return true;
  }

 private:
  size_t Offset() const { return start_ + in_.Tell(); }

  const std::string& text_;
  size_t start_;
  rapidjson::MemoryStream in_;
  int depth_ = 0;
  std::vector<Member> members_;
};

// `value` inside an object for each name of `key`.
std::string Nested(absl::string_view key, absl::string_view value) {
  if (key.empty()) return std::string{value};
  const std::pair<std::string, std::string> names =
      absl::StrSplit(key, absl::MaxSplits('.', 1));
  return absl::StrCat("{\"", names.first, "\": ", Nested(names.second, value),
                      "}");
}

void Remove(std::string& text, const std::vector<Member>& members,
            size_t index) {
  const Member& member = members[index];
  if (index > 0) {
    text.erase(members[index - 1].end, member.end - members[index - 1].end);
  } else {
    text.erase(
        member.begin,
        (members.size() > 1 ? members[1].begin : member.end) - member.begin);
  }
}

// Returns false if something on the way is not an object.
bool Edit(std::string& text, size_t object, absl::string_view key,
          absl::string_view value) {
  if (object >= text.size() || text[object] != '{') return false;
  const std::pair<std::string, std::string> names =
      absl::StrSplit(key, absl::MaxSplits('.', 1));
  const auto& [name, rest] = names;
  const std::vector<Member> members = MemberFinder(text, object).Find();
  bool found = false;
  // Backwards, so that an edit moves no member that is yet to come.
  for (size_t i = members.size(); i-- > 0;) {
    const Member& member = members[i];
    if (member.name != name) continue;
    found = true;
    if (!rest.empty() && text[member.value] != 'n') {
      if (!Edit(text, member.value, rest, value)) return false;
    } else if (!value.empty()) {
      text.replace(member.value, member.end - member.value,
                   Nested(rest, value));
    } else if (rest.empty()) {
      Remove(text, members, i);
      return Edit(text, object, key, value);  // The file may repeat the key.
    }
  }
  if (found || value.empty()) return true;
  const std::string added =
      absl::StrCat("\"", name, "\": ", Nested(rest, value));
  if (members.empty()) {
    text.insert(object + 1, added);
    return true;
  }
  const Member& last = members.back();
  const std::string space = text.substr(last.space, last.begin - last.space);
  text.insert(last.end, absl::StrCat(",", space.empty() ? " " : space, added));
  return true;
}

}  // namespace

absl::StatusOr<std::string> EditJson(std::string text, absl::string_view key,
                                     absl::string_view value) {
  if (Edit(text, text.find_first_not_of(kSpaces), key, value)) return text;
  return InvalidArgument("cannot set ", Quote(key),
                         ", since what should hold it is not an object");
}

}  // namespace posenc
