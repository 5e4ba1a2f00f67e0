

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "tape/reader.h"
#include "tape/schema.h"
#include "tape/tape_file.h"
#include "tests/support/catch.h"
#include "tests/support/tapes.h"

namespace cutape::test {
namespace {

/// Events of every kind, with values of every size and in no order of time.
std::vector<tape::Event> random_events(std::mt19937_64& random, int count) {
  using namespace tape;
  static const std::array<std::string_view, 4> names = {"", "a", std::string_view("nul\0\xff", 5), "_Z6kernelPfi"};
  static const std::array<LaunchShape, 3> shapes = {
      {{names[3], {1, 2, 3}, {4, 5, 6}, 7, 8, 9}, {names[3], {1, 2, 3}, {4, 5, 6}, 70, 8, 9}, {}}};
  const auto wide = [&] { return random() >> random() % 64; };
  const auto word = [&] { return static_cast<std::uint32_t>(wide()); };
  const auto small = [&](unsigned limit) { return static_cast<std::uint8_t>(random() % limit); };
  std::vector<Event> events;
  for (int index = 0; index < count; ++index) {
    const auto start = static_cast<Timestamp>(wide() >> 5);
    const TimeSpan span{start, start + word()};
    const Work work{span,          DeviceId{word()}, ContextId{word()}, StreamId{word()}, CorrelationId{word()}, word(),
                    small(2) == 1, wide(),           names[small(4)]};
    tape::Work whole = work;
    whole.provisional = false;
    whole.captured = {};
    const std::array<Event, 16> kinds = {
        StackSample{span, ThreadId{word()}, nullptr, word(), small(2) == 1},
        MemorySnapshot{span, work.device, word(), wide(), wide(), wide(), wide(), wide(), wide(), small(2) == 1},
        Holding{start, work.device, wide(), wide(), wide(), wide()},
        Kernel{work, &shapes[small(3)]},
        Copy{work, wide(), Direction{small(11)}, Memory{small(8)}, Memory{small(8)}, DeviceId{word()}, DeviceId{word()},
             Migration{small(7)}},
        Memset{work, wide(), word(), Memory{small(8)}},
        Call{span,
             ThreadId{word()},
             work.correlation,
             Api{small(2)},
             Purpose{small(6)},
             word(),
             names[small(4)],
             names[small(4)],
             {Target::Action{small(6)}, work.context, work.stream, word()},
             names[small(4)]},
        Annotation{start,
                   RangeId{wide()},
                   ThreadId{word()},
                   DomainId{word()},
                   RangeStyle{small(3)},
                   names[small(4)],
                   {wide(), word(), word(), small(2) == 1, PayloadType{small(4)}}},
        RangeEnd{start, RangeId{wide()}, ThreadId{word()}},
        Retraction{start, work.correlation, wide()},
        Pause{span},
        GraphRun{whole},
        HostFunction{whole},
        Sample{start, Gauge{small(3)}, word(), names[small(4)], static_cast<double>(wide()) / -3},
        Overhead{span, ThreadId{word()}, names[small(4)]},
        Measurement{start, word(), word(), names[small(4)], names[small(4)], word(), work.correlation, Metric{small(9)},
                    names[small(4)], wide()}};
    events.push_back(kinds[small(16)]);
  }
  return events;
}

/// Six segments of two frames, each frame with five launches. They are numbered from 0.
std::string numbered_tape() {
  tape::Encoder encoder({.events = 10});
  encoder.declare(tape::Name{tape::Named::kStream, 7, "work"});
  for (std::uint32_t number = 0; number < 60; ++number) {
    encoder.add(launch({number, number + 1}, number));
    if (number % 10 == 4) encoder.flush(number);
  }
  return tape_of(encoder);
}

std::vector<std::uint32_t> numbers_in(tape::Reader& reader) {
  std::vector<std::uint32_t> numbers;
  for (std::size_t index = 0; index < reader.segments().size(); ++index) {
    const tape::Segment segment = reader.read(index);
    for (const tape::Event& event : segment.events())
      numbers.push_back(number(std::get<tape::Call>(event).correlation));
  }
  return numbers;
}

}  // namespace

TEST_CASE("every field of every kind of event comes back from a tape") {
  const Scratch scratch;
  for (unsigned seed = 0; seed < 10; ++seed) {
    auto random = seeded(seed);
    const std::vector<tape::Event> events = random_events(random, 500);
    tape::Encoder encoder({.events = 1 + random() % 200});
    for (const tape::Event& event : events) {
      encoder.add(event);
      if (random() % 30 == 0) encoder.flush(0);
    }
    Result<tape::Reader> reader = tape::Reader::open(scratch.write("a.tape", tape_of(encoder)));
    Lines read;
    for (std::size_t index = 0; index < reader->segments().size(); ++index) {
      std::ranges::copy(formatted(reader->read(index).events()), std::back_inserter(read));
    }
    Lines written = formatted(events);
    std::ranges::sort(read);
    std::ranges::sort(written);
    CHECK(read == written);
    CHECK(reader->losses().empty());
  }
}

TEST_CASE("a segment restates the names and the open ranges") {
  const Scratch scratch;
  tape::Encoder encoder({.events = 4});
  encoder.declare(tape::Name{tape::Named::kThread, 100, "old name"});
  encoder.declare(tape::Name{tape::Named::kThread, 100, "loader"});
  for (const tape::Event& event :
       {pop(9, 3), push(1, 1, "open"), push(2, 2, "closed"), pop(3, 2), push(8, 3, "ended first")}) {
    encoder.add(event);
  }
  encoder.end_segment();
  encoder.add(launch({10, 11}, 1));
  const tape::Segment last = tape::Reader::open(scratch.write("a.tape", tape_of(encoder)))->read(2);
  REQUIRE(last.declarations().size() == 1);
  CHECK(std::get<tape::Name>(last.declarations()[0]).text == "loader");
  REQUIRE(last.restated().size() == 1);
  CHECK(formatted(last.restated()[0]) == formatted(push(1, 1, "open")));
}

TEST_CASE("a tape cut at any byte gives the start of what was written") {
  const Scratch scratch;
  const std::string whole = numbered_tape();
  const std::size_t header_size = encode_file_header(a_process()).size();
  std::size_t longest = 0;
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    Result<tape::Reader> reader = tape::Reader::open(scratch.write("a.tape", whole.substr(0, size)));
    if (size < header_size) {
      REQUIRE(reader.error().message.ends_with("ends inside its header, so it holds no events"));
      continue;
    }
    const std::vector<std::uint32_t> numbers = numbers_in(*reader);
    REQUIRE(numbers.size() >= std::exchange(longest, numbers.size()));
    REQUIRE((numbers.empty() || numbers.back() == numbers.size() - 1));
    REQUIRE(reader->losses().empty());
  }
  CHECK(longest == 60);
}

TEST_CASE("damage at any byte costs at most its segment, and is counted") {
  const Scratch scratch;
  const std::string whole = numbered_tape();
  for (std::size_t at = encode_file_header(a_process()).size(); at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(~damaged[at]);
    Result<tape::Reader> reader = tape::Reader::open(scratch.write("a.tape", damaged));
    const std::vector<std::uint32_t> numbers = numbers_in(*reader);
    std::set<std::uint32_t> hurt;
    for (std::uint32_t number = 0; number < 60; ++number) {
      if (!std::ranges::binary_search(numbers, number)) hurt.insert(number / 10);
    }
    INFO(at);
    REQUIRE(hurt.size() <= 1);
    REQUIRE(reader->losses()[tape::LossCause::kDamagedSegment] == hurt.size());
  }
}

TEST_CASE("what a newer writer adds is skipped") {
  std::string message;
  protozero::pbf_writer frame(message);
  frame.add_uint64(9, 1);
  frame.add_string(tape::field::kFirstEvent + 40, "a table of a new kind");
  {
    protozero::pbf_writer ends(frame, tape::field::kFirstEvent + 5);
    ends.add_uint64(tape::kRowCountField, 1);
    ends.add_string(tape::kFirstColumnField, "\x0a");
    ends.add_string(tape::kFirstColumnField + 3, "a new column");
    ends.add_string(1000, "and another");
  }
  tape::Segment segment;
  REQUIRE(segment.add_frame(message));
  CHECK(formatted(segment.events()) == Lines{"end 5 #0 t0"});
}

TEST_CASE("a frame that claims more rows than a segment may have is refused at once") {
  std::string message;
  protozero::pbf_writer frame(message);
  protozero::pbf_writer(frame, tape::field::kFirstEvent + 5).add_uint64(tape::kRowCountField, UINT64_MAX);
  CHECK_FALSE(tape::Segment().add_frame(message));
}

TEST_CASE("a newer format and a foreign file are refused by name") {
  const Scratch scratch;
  std::string newer = numbered_tape();
  newer[8] = 7;
  CHECK(tape::Reader::open(scratch.write("a", newer))
            .error()
            .message.ends_with("is in tape format 7, and this cutape reads up to format 1"));
  CHECK(tape::Reader::open(scratch.write("a", "{}")).error().message.ends_with("is not a cutape tape"));
}

TEST_CASE("a recurring pid does not overwrite a tape") {
  const Scratch scratch;
  CHECK(tape::TapeFile::create(scratch.path() / "new", a_process())->path().filename() == "host-100.tape");
  CHECK(tape::TapeFile::create(scratch.path() / "new", a_process())->path().filename() == "host-100-2.tape");
}

TEST_CASE("a burst gives the events that follow its known part, at interpolated times") {
  const tape::BurstOrigin origin{tape::ThreadId{100}, tape::RangeId{50}, 1000};
  const tape::Attributes attributes{7, 3, 0xFF00FF00, true, tape::PayloadType::kSigned};
  tape::BurstWriter writer;
  writer.restart(origin, 0);
  const std::string_view name = "step";
  writer.annotate(tape::RangeStyle::kPushed, 1010, {}, name, nullptr);
  const auto known = static_cast<std::uint32_t>(writer.size());
  writer.annotate(tape::RangeStyle::kPushed, 1100, tape::DomainId{2}, name, &attributes);
  writer.pop(1090, tape::RangeId{51});  // The clock has stepped back.
  writer.pop(1400, tape::RangeId{50});

  std::vector<tape::Event> events;
  expand({origin, {{1000, 5000}, {2000, 5500}}, 3, known, {writer.data(), writer.size()}}, events);
  CHECK(formatted(events) ==
        Lines{"begin 5050 #51 t100 d2 0 step 3 true 4278255360 2 7", "end 5051 #51 t100", "end 5200 #50 t100"});
}

TEST_CASE("names that have keys and names that have none can share a burst's slots") {
  std::vector<std::string> names;
  for (int index = 0; index < 600; ++index) names.push_back(fmt::format("name {}", index));
  const tape::BurstOrigin origin{tape::ThreadId{100}, tape::RangeId{1}, 0};
  tape::BurstWriter writer;
  std::mt19937_64 random = seeded(3);
  for (int block = 0; block < 2; ++block) {
    writer.restart(origin, 0);
    Lines written;
    while (written.size() < 2000 && writer.has_room(10)) {
      const std::size_t index = random() % names.size();
      const auto name = index % 2 == 0 ? writer.look_up(names[index]) : writer.look_up(names[index], index);
      writer.annotate(tape::RangeStyle::kMark, 0, {}, name, nullptr);
      written.push_back(names[index]);
    }
    std::vector<tape::Event> events;
    expand({origin, {{0, 0}, {1, 1}}, writer.entries(), 0, {writer.data(), writer.size()}}, events);
    Lines read;
    for (const tape::Event& event : events) read.emplace_back(std::get<tape::Annotation>(event).name);
    CHECK(read == written);
  }
}

}  // namespace cutape::test
