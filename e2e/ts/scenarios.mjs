// What toolq must do for either client. A scenario gets a function that
// connects a client, and one that names a file of its own.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';

const tool = (name, args = {}) => ({ name, arguments: args });
const open = (gate) => writeFileSync(gate, '');

export async function calls(connect, file) {
  const c = await connect();
  const { tools } = await c.client.listTools();
  assert.equal(tools.find((t) => t.name === 'wait_job').annotations.readOnlyHint, true);
  const info = await c.call(tool('protocol_info'));
  assert.equal(info.structuredContent.negotiated_protocol_version, c.revision);

  // The job ends only once its progress has been heard.
  const gate = file('gate');
  const done = await c.call(tool('gate_wait', { name: gate }), { onprogress: (p) => p.progress === 1 && p.total === 2 && open(gate) });
  assert.equal(done.structuredContent.status, 'succeeded');
  assert.deepEqual(JSON.parse(done.content[0].text), done.structuredContent);
  const log = await c.client.readResource({ uri: `toolq://jobs/${done.structuredContent.job_id}/log` });
  assert.equal(log.contents[0].text, 'step 1 of 2\nstep 2 of 2\n');

  const { job_id } = (await c.call(tool('gate', { name: gate, code: 5 }))).structuredContent;
  assert.equal((await c.call(tool('wait_job', { job_id }))).structuredContent.returncode, 5);
  const refused = await c.call(tool('gate', { code: 'five' }));
  assert.equal(refused.isError, true);
  assert.match(refused.structuredContent.error, /code/);
}

export async function tasks(connect, file) {
  const c = await connect();
  const gate = file('gate');
  const done = await c.runTask(tool('gate', { name: gate }), (task) => task.statusMessage === '1 of 2' && open(gate));
  assert.equal(done.structuredContent.status, 'succeeded');
  const id = done.structuredContent.job_id;
  assert.equal((await (await connect()).getTask(id)).status, 'completed');
  if (c.listTasks) {
    const { tasks } = await c.listTasks();
    assert.equal(tasks.find((task) => task.taskId === id).status, 'completed');
  }

  const failed = await c.runTask(tool('gate', { name: gate, code: 3 }), () => {});
  assert.equal(failed.isError, true);
  assert.equal(failed.structuredContent.returncode, 3);

  let cancelled;
  await c.runTask(tool('gate', { name: file('never') }), async (task) => {
    if (!cancelled) await c.cancelTask(cancelled = task.taskId);
  });
  assert.equal((await c.getTask(cancelled)).status, 'cancelled');
  await assert.rejects(c.getTask('nothing'), { code: -32602 });
}

export async function questions(connect, file) {
  const c = await connect((form) => (form.requestedSchema.properties.side ? { side: 'right', count: 7 } : { confirm: true }));
  const plain = await c.call(tool('survey', { topic: file('plain') }));
  assert.deepEqual(plain.structuredContent.result, { side: 'right', count: 7 });

  const statuses = new Set();
  const [first, second] = [file('first'), file('second')];
  const done = await c.runTask(tool('guard_both', { first, second }), (task) => statuses.add(task.status));
  assert.equal(done.structuredContent.status, 'succeeded');
  assert.ok(statuses.has('input_required') && existsSync(first) && existsSync(second));

  const mute = await connect();
  const { status, job_id } = (await mute.call(tool('guarded', { file: file('third') }))).structuredContent;
  assert.equal(status, 'awaiting_input');
  await mute.call(tool('answer_job', { job_id, answer: { confirm: true } }));
  assert.equal((await mute.call(tool('wait_job', { job_id }))).structuredContent.status, 'succeeded');
}

// chatty runs 200 jobs that end while their progress is still flowing, first a
// few at a time and then many. Besides what is checked here, the client must
// report no unknown token.
export async function chatty(connect, file) {
  const c = await connect();
  const transport = c.client.transport;
  const { send, onmessage } = transport;
  const live = new Map(); // request id → its token and last value
  const faults = [];
  let heard = 0;
  transport.send = (message, ...rest) => {
    const token = message.params?._meta?.progressToken;
    if (token !== undefined) live.set(message.id, { token, value: -Infinity });
    return send.call(transport, message, ...rest);
  };
  transport.onmessage = (message, ...rest) => {
    if (message.method === undefined) live.delete(message.id);
    if (message.method === 'notifications/progress') {
      const { progressToken, progress } = message.params;
      const call = [...live.values()].find(({ token }) => token === progressToken);
      if (!call) faults.push(`progress for ${progressToken}, which no call in flight has`);
      else if (progress <= call.value) faults.push(`progress went from ${call.value} to ${progress}`);
      else call.value = progress;
    }
    onmessage(message, ...rest);
  };

  let started = 0;
  for (const [atOnce, until] of [[5, 100], [25, 200]]) {
    await Promise.all(Array.from({ length: atOnce }, async () => {
      while (started < until) {
        const n = started++;
        const options = n % 10 === 0 ? {} : { onprogress: () => heard++ };
        const { structuredContent: job } = await c.call(tool('chatty', { steps: 1 + (n % 7), note: file(n) }), options);
        assert.equal(job.status, 'succeeded');
        assert.equal(job.args.note, file(n));
      }
    }));
  }
  assert.deepEqual(faults, []);
  assert.ok(heard >= 50, `only ${heard} notifications came, which proves little`);
}
