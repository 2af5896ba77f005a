-- A history of 9,000 sessions, in the columns of OpenCode 2.x that matter. To make it again:
--   sqlite3 sessions.db < sessions.sql && gzip -9n sessions.db
CREATE TABLE `session_v2` (`id` text NOT NULL, `parent_id` text, `title` text, `permission` text, `time_suspended` integer);
CREATE TABLE `job` (`id` text NOT NULL, `session_id` text NOT NULL, `time_created` integer NOT NULL);

-- Every tenth session is a subagent of the one before it. Rows are as long as real ones.
WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < 9000)
INSERT INTO session_v2
SELECT 'ses_' || n, iif(n % 10 = 0, 'ses_' || (n - 1), NULL), 'A chat', printf('%.500c', 'x'), NULL FROM numbers;

-- At 2026-01-01 00:00 UTC, one subagent starts a job and another starts to reply.
INSERT INTO job VALUES ('job_1', 'ses_8990', 1767225600000);
UPDATE session_v2 SET time_suspended = 1767225600000 WHERE id = 'ses_9000';
