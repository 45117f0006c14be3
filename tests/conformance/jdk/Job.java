import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;

/** A task of a scenario, and what became of it. */
final class Job implements Runnable, Callable<Integer> {
    final int id;
    final int priority;
    final boolean sleeps;
    /** Null for a task that was given to {@code execute}, or was refused. */
    Handle future;
    /** Whether it was refused, or has left the pool without starting. */
    boolean gone;
    volatile String body = "unstarted";
    volatile Thread runner;

    private final Thread submitter = Thread.currentThread();
    private final Semaphore gate = new Semaphore(0);
    private Boolean fails;

    Job(int id, int priority, boolean sleeps) {
        this.id = id;
        this.priority = priority;
        this.sleeps = sleeps;
    }

    /** The job behind an entry of the pool's queue. */
    static Job of(Runnable entry) {
        return entry instanceof Handle handle ? handle.job() : (Job) entry;
    }

    boolean isRunning() {
        return body.equals("running");
    }

    boolean isAtGate() {
        return isRunning() && !sleeps && fails == null;
    }

    void open(boolean toFail) {
        fails = toFail;
        gate.release();
    }

    @Override
    public void run() {
        call();
    }

    @Override
    public Integer call() {
        if (perform()) {
            throw new Failure("threw" + id);
        }
        return id;
    }

    /** Says whether the task is to fail. */
    private boolean perform() {
        runner = Thread.currentThread();
        if (runner == submitter) {
            body = "caller";
            return id % 2 == 1;
        }
        body = "running";
        if (sleeps) {
            try {
                new CountDownLatch(1).await();
            } catch (InterruptedException expected) {
                body = "interrupted";
            }
            return true;
        }
        gate.acquireUninterruptibly();
        body = runner.isInterrupted() ? "interrupted" : "left";
        return fails;
    }

    @Override
    public String toString() {
        return id + "=" + body + "/" + (future == null ? "none" : future.outcome());
    }

    /** Its message is the word that the future then shows. */
    @SuppressWarnings("serial")
    static final class Failure extends RuntimeException {
        Failure(String word) {
            super(word, null, false, false);
        }
    }

    /** The future that {@code submit} would make, with a way back to its job. */
    final class Handle extends FutureTask<Integer> {
        Handle() {
            super((Callable<Integer>) Job.this);
        }

        Job job() {
            return Job.this;
        }

        void fail(String word) {
            setException(new Failure(word));
        }

        String outcome() {
            if (isCancelled()) {
                return "cancelled";
            }
            if (!isDone()) {
                return Differences.pendingState(Job.this);
            }
            try {
                return "returned" + get();
            } catch (ExecutionException failure) {
                return failure.getCause().getMessage();
            } catch (InterruptedException impossible) {
                throw new AssertionError(impossible);
            }
        }
    }
}
