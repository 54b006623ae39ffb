// @modelcontextprotocol/sdk 1.x, which has sessions and the first form of tasks.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { CallToolResultSchema, ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

// connect returns a client. If there is a user, it is given each form and returns its content.
export async function connect(place, user) {
  const client = new Client({ name: 'toolq-e2e', version: '1' }, { capabilities: user ? { elicitation: { form: {} } } : {} });
  if (user) {
    client.setRequestHandler(ElicitRequestSchema, ({ params }) => ({ action: 'accept', content: user(params) }));
  }
  await client.connect(place.stdio ? new StdioClientTransport(place.stdio) : new StreamableHTTPClientTransport(place.url, place.options));
  const tasks = client.experimental.tasks;

  return {
    client,
    revision: '2025-11-25',
    call: (params, options) => client.callTool(params, undefined, options),

    // runTask shows watch each state of a call's task, and returns the tool's result.
    async runTask(params, watch) {
      let id;
      for await (const message of tasks.callToolStream(params, CallToolResultSchema, { task: { ttl: 60000 } })) {
        switch (message.type) {
          case 'result':
            return message.result;
          case 'error': // the client's word for a task that failed or was cancelled
            if (!id) throw message.error;
            return tasks.getTaskResult(id, CallToolResultSchema);
          default:
            id = message.task.taskId;
            await watch(message.task);
        }
      }
    },
    cancelTask: (id) => tasks.cancelTask(id),
    getTask: (id) => tasks.getTask(id),
    listTasks: () => tasks.listTasks(),
  };
}
