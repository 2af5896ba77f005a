// Package relay stands between one ACP client and the agent processes that serve
// it, so that through crashes, restarts and sleep the client sees one agent that
// never dies.
//
// A [Conn] runs on one [loop.Loop], its ordering point. Messages, timers, exits and
// finished work are its inputs, and it handles them one at a time. Unless a method says
// that it waits, call it at the ordering point.
//
// Each [Session] has two queues: the client's requests, and the agent's output. Only the
// first in each moves. What a message means is left to one [Handler].
//
// These invariants hold after every input, and the tests check them:
//
//  1. Every request of the client's is answered exactly once. A prompt reaches an
//     agent at most once.
//  2. A session's requests reach the agent in the order in which they came, and
//     its output reaches the client likewise. A request that waits holds back no
//     other session. Cancels and answers never wait.
//  3. A session has at most one [Turn], which ends when its answer leaves. One that
//     pauses spans several prompts, of which only the first reaches an agent.
//  4. A session is attached to at most one process, which is alive. What another
//     process says about it goes no further.
//  5. A session that is not open leaves the table once nothing of it is under way.
//  6. A process serves each folder with one set of MCP servers, and few take requests at
//     once. A retired one is stopped when its work is done, which interrupts no turn.
package relay
