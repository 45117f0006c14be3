import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor.DiscardOldestPolicy;
import java.util.concurrent.ThreadPoolExecutor.DiscardPolicy;
import java.util.concurrent.TimeUnit;

/**
 * Every way in which corepool means to differ from the JDK, as far as scenarios reach. Each is the
 * least that a Java program would add to get corepool's behaviour. Users read docs/java.md.
 * Whatever is not in this file, the JDK decides.
 */
final class Differences {
    private Differences() {}

    /** Java accepts a maximum that an unbounded queue keeps it from ever reaching. */
    static void refuseUnreachableMaximum(boolean unbounded, int core, int max) {
        if (unbounded && max > Math.max(core, 1)) {
            throw new IllegalArgumentException();
        }
    }

    /** Java accepts discard-oldest with no queue to discard from, and then overflows the stack. */
    static void refuseEvictionFromNothing(
            ThreadPoolExecutor pool, RejectedExecutionHandler policy) {
        if (evictsFromNothing(pool, policy)) {
            throw new IllegalArgumentException();
        }
    }

    private static boolean evictsFromNothing(
            ThreadPoolExecutor pool, RejectedExecutionHandler policy) {
        return policy instanceof DiscardOldestPolicy && pool.getQueue() instanceof SynchronousQueue;
    }

    /** Applies one of Java's policies, which lose tasks in silence where corepool's tell. */
    static void reject(RejectedExecutionHandler policy, Runnable entry, ThreadPoolExecutor pool) {
        // After shutdown, three of Java's four policies drop the task. All of corepool's refuse it.
        if (pool.isShutdown()) {
            throw new RejectedExecutionException();
        }
        // A callback can still ask for an eviction from nothing. The newcomer is then the oldest.
        if (evictsFromNothing(pool, policy)) {
            policy = new DiscardPolicy();
        }
        Runnable oldest = pool.getQueue().peek();
        policy.rejectedExecution(entry, pool);
        if (policy instanceof DiscardPolicy) {
            settleDropped(entry, "discarded");
        } else if (oldest != null && !pool.getQueue().contains(oldest)) {
            settleDropped(oldest, "evicted");
        }
    }

    /** Java has no block policy. Its programs wait on the queue in a handler. */
    static void block(Runnable entry, ThreadPoolExecutor pool) {
        try {
            if (!pool.getQueue().offer(entry, 1, TimeUnit.MILLISECONDS)) {
                throw new RejectedExecutionException();
            }
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Java leaves a dropped task's future pending for ever. corepool fails it, with the reason. */
    static void settleDropped(Runnable entry, String reason) {
        Job.of(entry).gone = true;
        if (entry instanceof Job.Handle future) {
            future.fail(reason);
        }
    }

    /** Java throws a caller-run task's failure at its submitter. corepool reports it. */
    static void executeAndReport(ThreadPoolExecutor pool, Job job, Runnable report) {
        try {
            pool.execute(job);
        } catch (Job.Failure failure) {
            report.run();
        }
    }

    static boolean cancel(ThreadPoolExecutor pool, Job job, boolean interrupt) {
        // In Java this succeeds while the body runs on. In corepool, success means it will not run.
        if (job.isRunning() && !interrupt) {
            return false;
        }
        boolean cancelled = job.future.cancel(interrupt);
        // Java leaves a cancelled task in its queue slot. corepool frees the slot.
        if (cancelled) {
            job.gone = pool.remove(job.future);
        }
        return cancelled;
    }

    /** Java's futures do not tell queued from running, so the body has to. */
    static String pendingState(Job job) {
        return job.isRunning() ? "running" : "queued";
    }

    /** Java's priority queue has no order among equals. corepool keeps the order of arrival. */
    static int breakTie(Job one, Job other) {
        return Integer.compare(one.id, other.id);
    }

    /** Java needs the two sizes set in the right order. corepool sets both or neither. */
    static void resize(ThreadPoolExecutor pool, int core, int max) {
        // The constructor judges the pair before anything is changed.
        new ThreadPoolExecutor(core, max, 0, TimeUnit.SECONDS, new SynchronousQueue<>()).shutdown();
        if (max <= pool.getMaximumPoolSize()) {
            pool.setCorePoolSize(core);
            pool.setMaximumPoolSize(max);
            return;
        }
        pool.setMaximumPoolSize(max);
        // A higher maximum gives a backlog workers in corepool. In Java only a higher core does.
        if (!pool.getQueue().isEmpty()) {
            pool.setCorePoolSize(max);
        }
        pool.setCorePoolSize(core);
    }

    /** Java's count leaves out what its submitter ran, and forgets what was taken off the queue. */
    static long accepted(ThreadPoolExecutor pool, List<Job> jobs, int rejected) {
        long uncounted = jobs.stream().filter(job -> job.gone || ranInCaller(job)).count();
        return pool.getTaskCount() + uncounted - rejected;
    }

    /** Java's count leaves out what its submitter ran, and takes in what was cancelled mid-run. */
    static long succeededOrFailed(ThreadPoolExecutor pool, List<Job> jobs) {
        long callerRan = jobs.stream().filter(Differences::ranInCaller).count();
        long cancelled = jobs.stream().filter(Differences::leftAfterCancel).count();
        return pool.getCompletedTaskCount() + callerRan - cancelled;
    }

    private static boolean ranInCaller(Job job) {
        return job.body.equals("caller");
    }

    private static boolean leftAfterCancel(Job job) {
        return job.future != null && job.future.isCancelled() && !job.gone && !job.isRunning();
    }
}
