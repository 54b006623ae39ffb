// Runs one scenario with one of the official clients; typescript_test.go starts it.
//
//   node run.mjs CLIENT SCENARIO PREFIX stdio PROGRAM
//   node run.mjs CLIENT SCENARIO PREFIX http URL TOKEN
//
// PREFIX begins the path of each file that the scenario makes.
import assert from 'node:assert/strict';
import * as scenarios from './scenarios.mjs';

const [clientName, scenario, prefix, transport, target, token] = process.argv.slice(2);
const { connect } = await import(`./${clientName}.mjs`);

const place = transport === 'stdio'
  ? { stdio: { command: target, args: ['mcp'], env: process.env } }
  : { url: new URL(target), options: { requestInit: { headers: { Authorization: `Bearer ${token}` } } } };

const errors = [];
const clients = [];
await scenarios[scenario](async (user) => {
  const c = await connect(place, user);
  c.client.onerror = (error) => errors.push(error.message);
  clients.push(c);
  return c;
}, (name) => prefix + name);

assert.deepEqual(errors, [], 'the client reported errors');
await Promise.all(clients.map((c) => c.client.close()));
console.log(`${scenario} passed`);
