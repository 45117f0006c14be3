// Prints the commonest words of some files, reading them in parallel.
//
//     c++ -std=c++17 word_count.cpp $(pkg-config --cflags --libs corepool) && ./a.out FILE...
#include <corepool.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>

using tally = std::map<std::string, long>;

static tally count_words(const std::string &path) {
    std::ifstream file(path);
    tally words;
    for (std::string word; file >> word;) {
        ++words[word];
    }
    if (!file.eof()) {
        throw std::runtime_error("cannot read " + path);
    }
    return words;
}

int main(int argc, char **argv) {
    // When the queue is full, the submitter waits for room.
    corepool::thread_pool pool(
        corepool::config().queue_capacity(16).rejection(corepool::rejection::block));
    corepool::completion_queue<tally> done(pool);
    for (int at = 1; at < argc; ++at) {
        done.add(pool.submit(count_words, argv[at]));
    }

    tally all;
    int status = 0;
    while (done.outstanding() > 0) {
        try {
            for (const auto &[word, count] : done.take().get()) {
                all[word] += count;
            }
        } catch (const std::runtime_error &failure) {
            std::cerr << failure.what() << '\n';
            status = 1;
        }
    }

    std::vector<std::pair<std::string, long>> ranking(all.begin(), all.end());
    std::stable_sort(ranking.begin(), ranking.end(),
                     [](const auto &a, const auto &b) { return a.second > b.second; });
    ranking.resize(std::min<std::size_t>(ranking.size(), 10));
    for (const auto &[word, count] : ranking) {
        std::cout << count << ' ' << word << '\n';
    }
    return status;
}
