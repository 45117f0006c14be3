#include "fixtures.h"

#define CHECK_SIZE(config, core, most, capacity)                                                   \
    (EQ((config).core_workers, core), EQ((config).max_workers, most),                              \
     EQ((config).queue_capacity, capacity))

TEST(sizing_starting_points_go_by_the_cpus_and_keep_the_other_settings) {
    corepool_config config = default_config();
    corepool_pool *plain = new_pool(config);
    int64_t cpus = config_of(plain).max_workers;
    corepool_free(plain);
    config.growth = COREPOOL_GROWTH_EAGER;
    OK(corepool_sizing_cpu_bound(&config));
    CHECK_SIZE(config, cpus, cpus + 1, 1024);
    OK(corepool_sizing_io_bound(&config));
    CHECK_SIZE(config, 2 * cpus, 3 * cpus, 1024);
    EQ(config.growth, COREPOOL_GROWTH_EAGER);
    INVALID(corepool_sizing_cpu_bound(NULL), "config NULL");
}

TEST(sizing_for_a_load_takes_each_of_its_figures) {
    corepool_config config = default_config();
    corepool_sizing_load load;
    OK(corepool_sizing_load_init(&load, sizeof load));
    INVALID(corepool_sizing_for_load(&config, &load), "rate 0");
    EQ(config.max_workers, COREPOOL_UNSET);
    load.rate = 100;
    load.task_time = 100 * MS;
    OK(corepool_sizing_for_load(&config, &load));
    CHECK_SIZE(config, 10, 10, 200);
    load.peak_rate = 1000;
    OK(corepool_sizing_for_load(&config, &load));
    CHECK_SIZE(config, 10, 100, 200);
    load.burst = 1000 * MS;
    OK(corepool_sizing_for_load(&config, &load));
    CHECK_SIZE(config, 10, 80, 200);
    load.downstream_limit = 30;
    OK(corepool_sizing_for_load(&config, &load));
    CHECK_SIZE(config, 10, 30, 200);

    INVALID(corepool_sizing_for_load(&config, NULL), "load NULL");
    load.size = 3;
    INVALID(corepool_sizing_for_load(&config, &load), "load size 3");
}
