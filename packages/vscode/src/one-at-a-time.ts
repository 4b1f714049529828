/**
 * Wrap a task so that it never overlaps itself. All the calls made while it runs share one further
 * run, so each caller waits for a run that started after its call.
 */
export function oneAtATime(task: () => Promise<void>): () => Promise<void> {
  let last = Promise.resolve();
  let waiting = false;
  const start = () => {
    waiting = false;
    return task();
  };
  return () => {
    if (!waiting) {
      waiting = true;
      last = last.then(start, start);
    }
    return last;
  };
}
