import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** Times the JDK's pools. bench/README.md has the protocol. */
public final class Peers {
    static final int BOUNDED_CAPACITY = 1024, BURST_LENGTH = 100, SLOTS = 4096, SLOT_STRIDE = 16;
    static final long HOUR_MILLIS = 3_600_000;
    /** Successive multiples of this fall all over the hour. */
    static final long SCATTER = 2_224_921;

    /** Each thread counts its tasks on a cache line of its own. */
    static final AtomicLongArray counts = new AtomicLongArray(SLOTS * SLOT_STRIDE);
    static final AtomicInteger threadsSeen = new AtomicInteger();
    static long body, sink;

    static int nextSlot() {
        return threadsSeen.getAndIncrement() % SLOTS * SLOT_STRIDE;
    }

    static final class Worker extends Thread {
        final int slot = nextSlot();

        Worker(Runnable loop) {
            super(loop);
        }
    }

    static final class Thief extends ForkJoinWorkerThread {
        final int slot = nextSlot();

        Thief(ForkJoinPool pool) {
            super(pool);
        }
    }

    /** For a submitter that runs a task while it waits, as a ForkJoinTask lets it. */
    static final ThreadLocal<Integer> helperSlot = ThreadLocal.withInitial(Peers::nextSlot);

    static void task() {
        if (body > 0) {
            long state = 1;
            for (long round = 0; round < body; round++) state = (state ^ (state >>> 7)) * 0x9E3779B97F4A7C15L;
            if (state == 0) sink++;
        } else if (body < 0) {
            LockSupport.parkNanos(-body * 1000);
        }
        Thread thread = Thread.currentThread();
        int slot = thread instanceof Worker w ? w.slot : thread instanceof Thief t ? t.slot : helperSlot.get();
        counts.setRelease(slot, counts.getPlain(slot) + 1);
    }

    static long tasksRun() {
        long total = 0;
        for (int at = 0; at < Math.min(threadsSeen.get(), SLOTS); at++) total += counts.get(at * SLOT_STRIDE);
        return total;
    }

    static void require(boolean holds, String what) {
        if (!holds) throw new AssertionError(what);
    }

    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final AtomicLong cpuOfEndedSubmitters = new AtomicLong();

    /** By thread, since the figure for the process moves in steps of 10 ms. The collector's is left out. */
    static long cpuNanos() {
        long live = Arrays.stream(threads.getAllThreadIds()).map(id -> Math.max(0, threads.getThreadCpuTime(id))).sum();
        return live + cpuOfEndedSubmitters.get();
    }

    static ExecutorService create(String name, String workload, int workers, int tasks) {
        if (name.equals("JDK-ForkJoinPool")) return new ForkJoinPool(workers, Thief::new, null, true);
        if (name.equals("JDK-scheduled")) {
            var pool = new ScheduledThreadPoolExecutor(workers, Worker::new);
            pool.setRemoveOnCancelPolicy(true);
            return pool;
        }
        int capacity = workload.equals("block") ? BOUNDED_CAPACITY : tasks + 1;
        BlockingQueue<Runnable> queue =
                name.equals("JDK-array") ? new ArrayBlockingQueue<>(capacity) : new LinkedBlockingQueue<>(capacity);
        var pool = new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, queue, Worker::new);
        pool.prestartAllCoreThreads();
        return pool;
    }

    static Future<Integer> submit(ExecutorService pool, int value) {
        return pool.submit(() -> {
            task();
            return value;
        });
    }

    static void execute(ExecutorService pool, int tasks) {
        for (int n = 0; n < tasks; n++) pool.execute(Peers::task);
    }

    static void block(ThreadPoolExecutor pool, int tasks) throws InterruptedException {
        for (int n = 0; n < tasks; n++) pool.getQueue().put(Peers::task);
    }

    static void futures(ExecutorService pool, int tasks) throws Exception {
        List<Future<Integer>> futures = new ArrayList<>(tasks);
        for (int n = 0; n < tasks; n++) futures.add(submit(pool, n));
        for (int n = 0; n < tasks; n++) require(futures.get(n).get() == n, "wrong result");
    }

    static void roundTrips(ExecutorService pool, int tasks, boolean spinning) throws Exception {
        for (int n = 0; n < tasks; n++) {
            Future<Integer> future = submit(pool, n);
            while (spinning && !future.isDone()) Thread.onSpinWait();
            require(future.get() == n, "wrong result");
        }
    }

    static void bursts(ExecutorService pool, int tasks, int length) {
        for (int n = 1; n <= tasks; n++) {
            pool.execute(Peers::task);
            if (n % length == 0) LockSupport.parkNanos(1_000_000);
        }
    }

    static void timers(ScheduledExecutorService pool, int timers, long scatter) {
        List<Future<?>> futures = new ArrayList<>(timers);
        for (long n = 0; n < timers; n++) {
            futures.add(pool.schedule(Peers::task, HOUR_MILLIS + n * scatter % HOUR_MILLIS, TimeUnit.MILLISECONDS));
        }
        for (Future<?> future : futures) require(future.cancel(false), "not cancelled");
    }

    static void submitShare(ExecutorService pool, String workload, int tasks) {
        try {
            switch (workload) {
                case "execute" -> execute(pool, tasks);
                case "block" -> block((ThreadPoolExecutor) pool, tasks);
                case "futures" -> futures(pool, tasks);
                case "round-trip" -> roundTrips(pool, tasks, false);
                case "round-trip-spinning" -> roundTrips(pool, tasks, true);
                case "bursts" -> bursts(pool, tasks, BURST_LENGTH);
                case "trickle" -> bursts(pool, tasks, 1);
                case "timers" -> timers((ScheduledExecutorService) pool, tasks, 0);
                case "scattered-timers" -> timers((ScheduledExecutorService) pool, tasks, SCATTER);
                default -> throw new IllegalArgumentException(workload);
            }
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    static void run(ExecutorService pool, String workload, int submitters, int share) throws InterruptedException {
        long expected = tasksRun() + (workload.endsWith("timers") ? 0 : (long) share * submitters);
        List<Thread> others = new ArrayList<>();
        for (int n = 1; n < submitters; n++) {
            others.add(new Thread(() -> {
                submitShare(pool, workload, share);
                cpuOfEndedSubmitters.addAndGet(threads.getCurrentThreadCpuTime());
            }));
        }
        others.forEach(Thread::start);
        submitShare(pool, workload, share);
        for (Thread other : others) other.join();
        // Looking less often as time passes keeps this thread off the workers' CPUs.
        long submitted = System.nanoTime();
        while (tasksRun() < expected) LockSupport.parkNanos(20_000 + (System.nanoTime() - submitted) / 64);
        require(tasksRun() == expected, "a task ran twice");
    }

    /** Answers with the median and the 99th percentile in place of the two times. */
    static String lateness(ScheduledExecutorService pool, int timers) throws Exception {
        long[] all = new long[timers];
        for (int n = 0; n < timers; n++) {
            long due = System.nanoTime() + 1_000_000;
            all[n] = pool.schedule(() -> System.nanoTime() - due, 1, TimeUnit.MILLISECONDS).get();
        }
        Arrays.sort(all);
        return all[timers / 2] + " " + all[timers * 99 / 100];
    }

    static String measure(ExecutorService pool, String workload, int submitters, int tasks) throws Exception {
        if (workload.equals("lateness")) return lateness((ScheduledExecutorService) pool, tasks);
        run(pool, workload, submitters, tasks / submitters / 4 + 1);
        long cpu = cpuNanos(), wall = System.nanoTime();
        run(pool, workload, submitters, tasks / submitters);
        return (System.nanoTime() - wall) + " " + (cpuNanos() - cpu);
    }

    public static void main(String[] arguments) throws Exception {
        Scanner requests = new Scanner(System.in);
        while (requests.hasNext()) {
            String name = requests.next(), workload = requests.next();
            int workers = requests.nextInt(), submitters = requests.nextInt(), tasks = requests.nextInt();
            body = requests.nextLong();
            ExecutorService pool = create(name, workload, workers, tasks);
            String answer = measure(pool, workload, submitters, tasks);
            pool.shutdown();
            require(pool.awaitTermination(1, TimeUnit.MINUTES), "the pool did not terminate");
            System.out.println(answer);
        }
    }
}
