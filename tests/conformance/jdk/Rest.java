import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.LockSupport;

/** Tells when a pool has come to rest, so that nothing more will happen before the next step. */
record Rest(ThreadPoolExecutor pool, List<Thread> threads, List<Job> jobs) {
    private static final long PAUSE_NANOS = 20_000;

    /** One look is not enough: a thread may wake one that was passed, and then stop. */
    void await() {
        for (List<Object> first = look(); first == null || !first.equals(look()); first = look()) {
            LockSupport.parkNanos(PAUSE_NANOS);
        }
    }

    /** Where each thread has stopped, or null if anything is still moving. */
    private List<Object> look() {
        List<Object> places = new ArrayList<>();
        for (Thread thread : threads) {
            places.add(placeOf(thread));
        }
        // A thread that has been woken for a task reads as parked until it gets a CPU.
        int queued = pool.getQueue().size();
        long waiting = jobs.stream().filter(job -> !job.gone && job.runner == null).count();
        boolean inTransit = waiting != queued || queued > 0 && places.contains("idle");
        return inTransit || places.contains(null) ? null : places;
    }

    private Object placeOf(Thread thread) {
        if (!thread.isAlive()) {
            return thread.getState();
        }
        for (Job job : jobs) {
            if (job.runner == thread && job.isRunning()) {
                return (job.sleeps ? isParked(thread) : job.isAtGate()) ? job : null;
            }
        }
        return isParked(thread) && isInQueue(thread) && isParked(thread) ? "idle" : null;
    }

    /** A brief keep-alive is waited out, and a long one never ends within a scenario. */
    private boolean isParked(Thread thread) {
        if (thread.isInterrupted()) {
            return false;
        }
        Thread.State state = thread.getState();
        return state == Thread.State.WAITING
                || state == Thread.State.TIMED_WAITING && !hasBriefKeepAlive();
    }

    boolean hasBriefKeepAlive() {
        return pool.getKeepAliveTime(TimeUnit.SECONDS) == 0;
    }

    /** Outside a task, a worker waits either for a lock or for the queue. */
    private static boolean isInQueue(Thread thread) {
        Object blocker = LockSupport.getBlocker(thread);
        return blocker != null && !(blocker instanceof AbstractQueuedSynchronizer);
    }
}
