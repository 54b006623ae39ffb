// @modelcontextprotocol/client 2.x, which is stateless and has the tasks extension.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

// connect returns a client. If there is a user, it is given each form and returns its content.
export async function connect(place, user) {
  const accept = ({ params }) => ({ action: 'accept', content: user(params) });
  const open = async (extensions) => {
    const client = new Client({ name: 'toolq-e2e', version: '1' }, {
      capabilities: user ? { elicitation: { form: {} } } : {},
      versionNegotiation: { mode: 'auto' },
      extensions,
    });
    if (user) client.setRequestHandler('elicitation/create', accept);
    await client.connect(place.stdio ? new StdioClientTransport(place.stdio) : new StreamableHTTPClientTransport(place.url, place.options));
    return client;
  };
  // A client with the extension gets a task for every queued tool, so each task has a client of its own.
  const client = await open([]);
  const withTasks = async (use) => {
    const tasks = new TasksClientExtension();
    const tasker = await open([tasks]);
    try {
      return await use(tasks);
    } finally {
      await tasker.close();
    }
  };

  return {
    client,
    revision: '2026-07-28',
    call: (params, options) => client.callTool(params, options),

    // runTask shows watch each state of a call's task, and returns the tool's result.
    runTask: (params, watch) => withTasks(async (tasks) => {
      const { task } = await tasks.callTool(params);
      const last = await tasks.waitFor(task.taskId, {
        pollIntervalMs: 50,
        async onUpdate(state) {
          await watch(state);
          for (const [key, request] of Object.entries(state.inputRequests ?? {})) {
            await tasks.update(state.taskId, { [key]: accept(request) });
          }
        },
      });
      return last.result;
    }),
    cancelTask: (id) => withTasks((tasks) => tasks.cancel(id)),
    getTask: (id) => withTasks((tasks) => tasks.get(id)),
  };
}
