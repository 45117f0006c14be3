import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.RunnableFuture;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;

/** Runs steps on the JDK's pool, and prints what corepool has to match. See ../README.md. */
final class Oracle {
    private static final List<String> POLICIES =
            List.of("abort", "caller_runs", "discard", "discard_oldest");

    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    private final List<Job> jobs = new ArrayList<>();
    private final AtomicInteger reported = new AtomicInteger();
    private final boolean unbounded;
    private final ThreadPoolExecutor pool;
    private final Rest rest;
    private int rejected;

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Oracle oracle = null;
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("new")) {
                oracle = create(words);
            }
            String result = oracle == null ? null : oracle.attempt(words);
            if (result == null) {
                System.out.println("skip");
            } else {
                System.out.println(String.join(" ", words) + "|" + result + "|" + oracle.observe());
            }
        }
    }

    /** Null if the sizes are invalid, as shrinking can make them. */
    private static Oracle create(String[] words) {
        try {
            return new Oracle(Integer.parseInt(words[1]), Integer.parseInt(words[2]), words[3]);
        } catch (IllegalArgumentException invalid) {
            return null;
        }
    }

    private Oracle(int core, int max, String queueKind) {
        BlockingQueue<Runnable> queue = queue(queueKind);
        unbounded = queue.remainingCapacity() == Integer.MAX_VALUE;
        Differences.refuseUnreachableMaximum(unbounded, core, max);
        pool = new ThreadPoolExecutor(core, max, 3_600_000, MILLISECONDS, queue, this::newThread) {
            @Override
            @SuppressWarnings("unchecked")
            protected <T> RunnableFuture<T> newTaskFor(Callable<T> job) {
                return (RunnableFuture<T>) ((Job) job).new Handle();
            }
        };
        rest = new Rest(pool, threads, jobs);
    }

    private static BlockingQueue<Runnable> queue(String kind) {
        Comparator<Job> urgency = Comparator.comparingInt(job -> -job.priority);
        return switch (kind) {
            case "0" -> new SynchronousQueue<>();
            case "unbounded" -> new LinkedBlockingQueue<>();
            case "priority" -> new PriorityBlockingQueue<>(
                    1, Comparator.comparing(Job::of, urgency.thenComparing(Differences::breakTie)));
            default -> new ArrayBlockingQueue<>(Integer.parseInt(kind));
        };
    }

    private Thread newThread(Runnable worker) {
        Thread thread = new Thread(worker);
        thread.setDaemon(true);
        thread.setUncaughtExceptionHandler((dying, failure) -> reported.incrementAndGet());
        threads.add(thread);
        return thread;
    }

    /** The step's result, or null if it does not apply. */
    private String attempt(String[] words) {
        try {
            return step(words);
        } catch (IllegalArgumentException refused) {
            return "invalid";
        }
    }

    private String step(String[] words) {
        switch (words[0]) {
            case "new" -> { }
            case "submit", "execute" -> {
                int id = Integer.parseInt(words[1]);
                Job job = new Job(id, Integer.parseInt(words[2]), words[3].equals("sleeps"));
                return offer(job, words[0].equals("submit"));
            }
            case "finish", "fail" -> {
                Job job = pick(words, Job::isAtGate);
                if (job == null) {
                    return null;
                }
                job.open(words[0].equals("fail"));
            }
            case "cancel", "interrupt" -> {
                Job job = pick(words, candidate -> candidate.future != null);
                boolean interrupt = words[0].equals("interrupt");
                return job == null ? null : digit(Differences.cancel(pool, job, interrupt));
            }
            case "resize" -> {
                int core = Integer.parseInt(words[1]);
                int max = Integer.parseInt(words[2]);
                Differences.refuseUnreachableMaximum(unbounded, core, max);
                Differences.resize(pool, core, max);
            }
            case "keep_alive" -> pool.setKeepAliveTime(Long.parseLong(words[1]), MILLISECONDS);
            case "core_timeout" -> pool.allowCoreThreadTimeOut(words[1].equals("1"));
            case "policy" -> setPolicy(words[1]);
            case "prestart" -> {
                return digit(pool.prestartCoreThread());
            }
            case "prestart_all" -> {
                // Workers that retire while the call goes on would leave its count to chance.
                boolean races = pool.allowsCoreThreadTimeOut() && rest.hasBriefKeepAlive();
                return races ? null : String.valueOf(pool.prestartAllCoreThreads());
            }
            case "shutdown" -> pool.shutdown();
            case "shutdown_now" -> {
                List<Runnable> unstarted = pool.shutdownNow();
                unstarted.forEach(entry -> Differences.settleDropped(entry, "handed_back"));
                return unstarted.stream().map(entry -> " " + Job.of(entry).id)
                        .collect(joining("", "unstarted", ""));
            }
            default -> throw new AssertionError("no such step: " + words[0]);
        }
        return "ok";
    }

    private String offer(Job job, boolean withFuture) {
        jobs.add(job);
        try {
            if (withFuture) {
                job.future = (Job.Handle) pool.submit((Callable<Integer>) job);
            } else {
                Differences.executeAndReport(pool, job, reported::incrementAndGet);
            }
            return "ok";
        } catch (RejectedExecutionException refusal) {
            job.gone = true;
            rejected++;
            return pool.isShutdown() ? "shutdown" : "saturated";
        }
    }

    /** The first job that fits, from the step's number on and wrapping round. Corrects the step. */
    private Job pick(String[] words, Predicate<Job> fits) {
        int wanted = Integer.parseInt(words[1]);
        Job picked = jobs.stream().filter(fits)
                .min(Comparator.comparingInt(job -> Math.floorMod(job.id - wanted, 1000)))
                .orElse(null);
        if (picked != null) {
            words[1] = String.valueOf(picked.id);
        }
        return picked;
    }

    private void setPolicy(String name) {
        Differences.refuseEvictionFromNothing(pool, policy(name));
        pool.setRejectedExecutionHandler((entry, executor) -> {
            String verdict = POLICIES.get(Job.of(entry).id % POLICIES.size());
            Differences.reject(policy(name.equals("callback") ? verdict : name), entry, pool);
        });
    }

    private static RejectedExecutionHandler policy(String name) {
        return switch (name) {
            case "abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "caller_runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
            case "discard_oldest" -> new ThreadPoolExecutor.DiscardOldestPolicy();
            case "block" -> Differences::block;
            default -> null;
        };
    }

    private String observe() {
        rest.await();
        return "shutdown=" + digit(pool.isShutdown())
                + " terminating=" + digit(pool.isTerminating())
                + " terminated=" + digit(pool.isTerminated())
                + " workers=" + pool.getPoolSize()
                + " active=" + pool.getActiveCount()
                + " largest=" + pool.getLargestPoolSize()
                + " queued=" + pool.getQueue().size()
                + " accepted=" + Differences.accepted(pool, jobs, rejected)
                + " completed=" + Differences.succeededOrFailed(pool, jobs)
                + " rejected=" + rejected
                + " reported=" + reported
                + jobs.stream().map(job -> " " + job).collect(joining());
    }

    private static String digit(boolean flag) {
        return flag ? "1" : "0";
    }
}
