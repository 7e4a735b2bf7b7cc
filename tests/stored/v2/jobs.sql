BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('e505f45e-4b19-4bf2-b363-b0b22b3ca6d4','1',1798902831000,1798902831000,'quantsat');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE quantsat_blobs_v2 (
	owner TEXT NOT NULL, 
	digest VARCHAR(64) NOT NULL, 
	size BIGINT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (owner, digest)
);
INSERT INTO "quantsat_blobs_v2" VALUES('default','cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897',7885,1.79890284308206748961e+09);
INSERT INTO "quantsat_blobs_v2" VALUES('default','276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529',2304,1.79890284306838107108e+09);
INSERT INTO "quantsat_blobs_v2" VALUES('default','e3e8f1f39ec63280deffd51999eaeda1424c3aab1e9701760cf0b64f8f27e721',3284,1.79890283466627144814e+09);
INSERT INTO "quantsat_blobs_v2" VALUES('team','cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897',7885,1.79890284352500319474e+09);
INSERT INTO "quantsat_blobs_v2" VALUES('team','276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529',2304,1.7989028435196349621e+09);
CREATE TABLE quantsat_jobs_v2 (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	run TEXT NOT NULL, 
	turn INTEGER NOT NULL, 
	model_name TEXT, 
	created_at DOUBLE NOT NULL, 
	cancelled BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "quantsat_jobs_v2" VALUES('quantization-97d3e952cf85ee311906235bab2025bd-1','default','quantization-97d3e952cf85ee311906235bab2025bd-1',1,NULL,1.79890283229177594184e+09,0);
INSERT INTO "quantsat_jobs_v2" VALUES('quantization-a52e277af151eeb91b612e6979bba06a-1','default','quantization-a52e277af151eeb91b612e6979bba06a-1',2,NULL,1.79890283492315411571e+09,0);
INSERT INTO "quantsat_jobs_v2" VALUES('quantization-9a3b58af004293eb86d9e56d1bc8bd54-1','default','quantization-9a3b58af004293eb86d9e56d1bc8bd54-1',3,NULL,1.79890284312573456759e+09,0);
INSERT INTO "quantsat_jobs_v2" VALUES('quantization-0b9623801d871694dbded10fe6a113d2-1','team','quantization-0b9623801d871694dbded10fe6a113d2-1',3,NULL,1.79890284342561388017e+09,1);
INSERT INTO "quantsat_jobs_v2" VALUES('quantization-0b9623801d871694dbded10fe6a113d2-1-d0c14ef837dd','team','quantization-0b9623801d871694dbded10fe6a113d2-1',3,NULL,1.79890284353558158872e+09,0);
CREATE TABLE quantsat_workers_v2 (
	name TEXT NOT NULL, 
	alive_until DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('0F9DF5DFDC25893A4FE902A9360DAFD5','jobs',NULL,1,NULL,NULL,1,0,0.25,1798902831000,1798902831896,'quantsat',NULL,NULL,NULL,NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('quantization-97d3e952cf85ee311906235bab2025bd-1','{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\",\"options\":{\"pin\":[\"fc1=float\"],\"explain\":true}}"]}',1798902832000);
INSERT INTO "workflow_input" VALUES('quantization-a52e277af151eeb91b612e6979bba06a-1','{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\",\"options\":{\"max_size\":\"0.01\"}}"]}',1798902834000);
INSERT INTO "workflow_input" VALUES('quantization-9a3b58af004293eb86d9e56d1bc8bd54-1','{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\",\"options\":{\"min_sqnr\":10.0}}"]}',1798902843000);
INSERT INTO "workflow_input" VALUES('quantization-0b9623801d871694dbded10fe6a113d2-1','{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\"}"]}',1798902843000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('quantization-97d3e952cf85ee311906235bab2025bd-1','"{\"result\":{\"model\":\"e3e8f1f39ec63280deffd51999eaeda1424c3aab1e9701760cf0b64f8f27e721\",\"external_data\":{},\"timings\":{},\"report\":{\"model\":null,\"demands\":[],\"release\":\"0.1.0\",\"target\":\"onnxruntime\",\"objective\":\"balanced\",\"status\":\"optimal\",\"gap\":0.0,\"original_bytes\":7885,\"bytes\":3284,\"size_ratio\":0.4164870006341154,\"speedup\":1.0000000020000002,\"speedup_measured\":false,\"predicted_speedup\":1.0000000020000002,\"sqnr_db\":28.899621273482055,\"unmeasured\":null,\"outputs\":[{\"name\":\"y1\",\"sqnr_db\":28.899621273482055}],\"calibration_samples\":12,\"held_out_samples\":4,\"activation_bytes\":384,\"layers\":[{\"name\":\"fc0\",\"op\":\"MatMul\",\"kernel\":\"float\",\"weights\":\"w5\",\"original_bytes\":6144,\"bytes\":1566,\"microseconds\":0.4671168,\"noise_share\":1.0,\"reason\":\"With the conversions that it needs, an integer kernel would be slower here.\"},{\"name\":\"act0\",\"op\":\"Relu\",\"kernel\":\"float\",\"weights\":null,\"original_bytes\":0,\"bytes\":0,\"microseconds\":0.0,\"noise_share\":0.0,\"reason\":\"No kernel applies: none of its operands can arrive quantized.\"},{\"name\":\"fc1\",\"op\":\"MatMul\",\"kernel\":\"float\",\"weights\":\"float\",\"original_bytes\":1536,\"bytes\":1536,\"microseconds\":0.3417792,\"noise_share\":0.0,\"reason\":\"The pin fc1=float keeps it float.\"},{\"name\":\"act1\",\"op\":\"Relu\",\"kernel\":\"float\",\"weights\":null,\"original_bytes\":0,\"bytes\":0,\"microseconds\":0.0,\"noise_share\":0.0,\"reason\":\"No kernel applies: none of its operands can arrive quantized.\"}],\"notes\":[\"Fidelity rests on only 16 distinct samples. Give 32 or more.\"],\"tradeoff\":{\"target\":\"onnxruntime\",\"by_size\":[{\"size_ratio\":0.3684210526315789,\"speedup\":1.0000000020000002,\"sqnr_db\":10.15985314133847},{\"size_ratio\":0.37247939124920737,\"speedup\":1.0000000020000002,\"sqnr_db\":16.37973671363144},{\"size_ratio\":0.3945466074825618,\"speedup\":0.4067138852061566,\"sqnr_db\":16.50263639939111},{\"size_ratio\":0.41712111604311986,\"speedup\":1.0000000020000002,\"sqnr_db\":22.849901617239446},{\"size_ratio\":0.4495878249841471,\"speedup\":1.0000000020000002,\"sqnr_db\":40.94811087550717},{\"size_ratio\":0.6121750158528853,\"speedup\":1.0000000020000002,\"sqnr_db\":74.26856671824852},{\"size_ratio\":0.9977171845275841,\"speedup\":1.0000000020000002,\"sqnr_db\":200.0}],\"by_speed\":[{\"size_ratio\":0.9977171845275841,\"speedup\":1.0000000020000002,\"sqnr_db\":200.0}]},\"graph\":{\"nodes\":[{\"id\":0,\"kind\":\"result\",\"label\":\"onnx.Constant result 0\\n%w0\\nfloat | w7 | f16 | w8 | w6 | w5 | w4 | w3\",\"op\":\"w0\",\"picked\":\"w5\"},{\"id\":1,\"kind\":\"result\",\"label\":\"onnx.Constant result 0\\n%w1\\nfloat | w7 | f16 | w8 | w6 | w5 | w4 | w3\",\"op\":\"w1\",\"picked\":\"float\"},{\"id\":2,\"kind\":\"result\",\"label\":\"argument\\n%x\\n[-5.31, 5.317]\\nfloat\",\"op\":null,\"picked\":\"float\"},{\"id\":3,\"kind\":\"result\",\"label\":\"onnx.MatMul result 0\\n%p0\\n[0, 5.572]\\nfloat\",\"op\":\"fc0\",\"picked\":\"float\"},{\"id\":4,\"kind\":\"result\",\"label\":\"onnx.Relu result 0\\n%y0\\n[0, 5.572]\\nfloat\",\"op\":\"act0\",\"picked\":\"float\"},{\"id\":5,\"kind\":\"result\",\"label\":\"onnx.MatMul result 0\\n%p1\\nfloat\",\"op\":\"fc1\",\"picked\":\"float\"},{\"id\":6,\"kind\":\"result\",\"label\":\"onnx.Relu result 0\\n%y1\\nfloat\",\"op\":\"act1\",\"picked\":\"float\"},{\"id\":7,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":8,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 0\\n%x\\n[-5.31, 5.317]\\nfloat | u8 | u8-dynamic | u8-smoothed\",\"op\":\"fc0\",\"picked\":\"float\"},{\"id\":9,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":10,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 1\\n%w0\\nfloat | w7\",\"op\":\"fc0\",\"picked\":\"float\"},{\"id\":11,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":12,\"kind\":\"operand\",\"label\":\"onnx.Relu operand 0\\n%p0\\n[0, 5.572]\\nfloat\",\"op\":\"act0\",\"picked\":\"float\"},{\"id\":13,\"kind\":\"constraint\",\"label\":\"coupling\",\"op\":null,\"picked\":null},{\"id\":14,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":15,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 0\\n%y0\\n[0, 5.572]\\nfloat | u8 | u8-dynamic | u8-smoothed\",\"op\":\"fc1\",\"picked\":\"float\"},{\"id\":16,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":17,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 1\\n%w1\\nfloat | w7\",\"op\":\"fc1\",\"picked\":\"float\"},{\"id\":18,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":19,\"kind\":\"operand\",\"label\":\"onnx.Relu operand 0\\n%p1\\nfloat\",\"op\":\"act1\",\"picked\":\"float\"},{\"id\":20,\"kind\":\"constraint\",\"label\":\"coupling\",\"op\":null,\"picked\":null}],\"edges\":[{\"source\":0,\"target\":9},{\"source\":1,\"target\":16},{\"source\":2,\"target\":7},{\"source\":3,\"target\":11},{\"source\":4,\"target\":14},{\"source\":5,\"target\":18},{\"source\":7,\"target\":8},{\"source\":9,\"target\":10},{\"source\":11,\"target\":12},{\"source\":12,\"target\":13},{\"source\":13,\"target\":4},{\"source\":14,\"target\":15},{\"source\":16,\"target\":17},{\"source\":18,\"target\":19},{\"source\":19,\"target\":20},{\"source\":20,\"target\":6}]}}},\"error\":null,\"blobs\":[\"e3e8f1f39ec63280deffd51999eaeda1424c3aab1e9701760cf0b64f8f27e721\"],\"code\":\"b168027638e36671309256bb1d0fed6c134e9791997a83b0ba9db11ff83cc17c\"}"',NULL,1798902834000);
INSERT INTO "workflow_output" VALUES('quantization-a52e277af151eeb91b612e6979bba06a-1','"{\"result\":null,\"error\":{\"type\":\"urn:quantsat:conflict\",\"title\":\"The demands cannot all be met\",\"status\":422,\"detail\":\"max_size 0.01 cannot be met. With the other demands kept, the nearest that works is max_size 0.2361\",\"location\":null,\"conflict\":[\"max_size\"],\"nearest\":{\"max_size\":0.2361}},\"blobs\":[],\"code\":\"\"}"',NULL,1798902835000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('quantization-97d3e952cf85ee311906235bab2025bd-1','SUCCESS','job','default',NULL,NULL,NULL,NULL,NULL,'worker-00a344f4',1798902832000,1798902834000,'1',NULL,NULL,NULL,1,'jobs',NULL,NULL,NULL,1798902833000,NULL,1,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798902834000,'{"step": "verify", "progress": 0.91, "waiting_for": null}',NULL,NULL,0,'quantsat','5f8536f7-61c3-4b8b-8d1b-01813b3d7017',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('quantization-a52e277af151eeb91b612e6979bba06a-1','SUCCESS','job','default',NULL,NULL,NULL,NULL,NULL,'worker-00a344f4',1798902834000,1798902835000,'1',NULL,NULL,NULL,1,'jobs',NULL,NULL,NULL,1798902835000,NULL,2,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798902835000,'{"step": "read", "progress": 0.0, "waiting_for": null}',NULL,NULL,0,'quantsat','d8f8e4fb-fc17-4ab6-9970-e8cd262cc103',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('quantization-9a3b58af004293eb86d9e56d1bc8bd54-1','ENQUEUED','job','default',NULL,NULL,NULL,NULL,NULL,NULL,1798902843000,1798902843000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,3,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'quantsat','3b376572-ecf5-4bd1-8f0e-1224620e807a',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('quantization-0b9623801d871694dbded10fe6a113d2-1','ENQUEUED','job','team',NULL,NULL,NULL,NULL,NULL,NULL,1798902843000,1798902843000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,3,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'quantsat','d73045f6-8ab5-4767-85a1-9cd25e1ea424',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_quantsat_jobs_v2_run ON quantsat_jobs_v2 (run);
CREATE INDEX ix_quantsat_jobs_v2_newest ON quantsat_jobs_v2 (owner, created_at);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
