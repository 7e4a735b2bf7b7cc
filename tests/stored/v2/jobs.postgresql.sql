SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA dbos;
CREATE FUNCTION dbos.enqueue_workflow(workflow_name text, queue_name text, positional_args json[] DEFAULT ARRAY[]::json[], named_args json DEFAULT '{}'::json, class_name text DEFAULT NULL::text, config_name text DEFAULT NULL::text, workflow_id text DEFAULT NULL::text, app_version text DEFAULT NULL::text, timeout_ms bigint DEFAULT NULL::bigint, deadline_epoch_ms bigint DEFAULT NULL::bigint, deduplication_id text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, queue_partition_key text DEFAULT NULL::text, authenticated_user text DEFAULT NULL::text, authenticated_roles text DEFAULT NULL::text, delay_until_epoch_ms bigint DEFAULT NULL::bigint, application_name text DEFAULT NULL::text, object_name text DEFAULT NULL::text, object_id text DEFAULT NULL::text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_workflow_id TEXT;
    v_serialized_inputs TEXT;
    v_owner_xid TEXT;
    v_recovery_attempts INT4 := 0;
    v_priority INT4;
    v_status TEXT;
BEGIN
    -- Validate required parameters
    IF workflow_name IS NULL OR workflow_name = '' THEN
        RAISE EXCEPTION 'Workflow name cannot be null or empty';
    END IF;
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'Queue name cannot be null or empty';
    END IF;
    IF named_args IS NOT NULL AND jsonb_typeof(named_args::jsonb) != 'object' THEN
        RAISE EXCEPTION 'Named args must be a JSON object';
    END IF;
    IF workflow_id IS NOT NULL AND workflow_id = '' THEN
        RAISE EXCEPTION 'Workflow ID cannot be an empty string if provided.';
    END IF;
    IF delay_until_epoch_ms IS NOT NULL AND delay_until_epoch_ms < 0 THEN
        RAISE EXCEPTION 'delay_until_epoch_ms must be >= 0';
    END IF;
    IF (object_name IS NULL) != (object_id IS NULL) THEN
        RAISE EXCEPTION 'object_name and object_id must be given together';
    END IF;
    IF object_name = '' OR object_id = '' THEN
        RAISE EXCEPTION 'object_name and object_id cannot be empty strings';
    END IF;
    IF object_name IS NOT NULL AND (class_name IS NOT NULL OR config_name IS NOT NULL) THEN
        RAISE EXCEPTION 'object_name and object_id cannot be combined with class_name or config_name';
    END IF;
    v_workflow_id := COALESCE(workflow_id, gen_random_uuid()::TEXT);
    v_owner_xid := gen_random_uuid()::TEXT;
    v_priority := COALESCE(priority, 0);
    v_serialized_inputs := json_build_object(
        'positionalArgs', positional_args,
        'namedArgs', named_args
    )::TEXT;
    v_status := CASE WHEN delay_until_epoch_ms IS NULL THEN 'ENQUEUED' ELSE 'DELAYED' END;
    INSERT INTO "dbos".workflow_status (
        workflow_uuid, status,
        name, class_name, config_name,
        queue_name, deduplication_id, priority, queue_partition_key,
        application_version,
        recovery_attempts,
        workflow_timeout_ms, workflow_deadline_epoch_ms,
        parent_workflow_id, owner_xid, serialization,
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    ) VALUES (
        v_workflow_id, v_status,
        workflow_name, class_name, config_name,
        queue_name, deduplication_id, v_priority, queue_partition_key,
        app_version,
        v_recovery_attempts,
        timeout_ms, deadline_epoch_ms,
        NULL, v_owner_xid, 'portable_json',
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    )
    ON CONFLICT (workflow_uuid)
    DO UPDATE SET
        updated_at = EXCLUDED.updated_at;
    INSERT INTO "dbos".workflow_input (
        workflow_uuid, inputs
    ) VALUES (
        v_workflow_id, v_serialized_inputs
    )
    ON CONFLICT (workflow_uuid) DO NOTHING;
    RETURN v_workflow_id;
EXCEPTION
    WHEN unique_violation THEN
        RAISE EXCEPTION 'DBOS queue duplicated'
            USING DETAIL = format('Workflow %s with queue %s and deduplication ID %s already exists', v_workflow_id, queue_name, deduplication_id),
                ERRCODE = 'unique_violation';
END;
$$;
CREATE FUNCTION dbos.send_message(destination_id text, message json, topic text DEFAULT NULL::text, message_id text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_topic TEXT := COALESCE(topic, '__null__topic__');
    v_message_id TEXT := COALESCE(message_id, gen_random_uuid()::TEXT);
BEGIN
    INSERT INTO "dbos".notifications (
        destination_uuid, topic, message, message_uuid, serialization
    ) VALUES (
        destination_id, v_topic, message, v_message_id, 'portable_json'
    )
    ON CONFLICT (message_uuid) DO NOTHING;
    UPDATE "dbos".workflow_status
    -- Status is tested in SET, not WHERE, so the planner cannot scan idx_workflow_status_suspended.
    SET delay_until_epoch_ms = CASE WHEN status = 'SUSPENDED' THEN 0 ELSE delay_until_epoch_ms END
    WHERE workflow_uuid = destination_id
        AND suspend_key = v_topic;
EXCEPTION
    WHEN foreign_key_violation THEN
        RAISE EXCEPTION 'DBOS non-existent workflow'
            USING DETAIL = format('Destination workflow %s does not exist', destination_id),
                ERRCODE = 'foreign_key_violation';
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE dbos.application_versions (
    version_id text NOT NULL,
    version_name text NOT NULL,
    version_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text
);
CREATE TABLE dbos.dbos_migrations (
    version bigint NOT NULL
);
CREATE TABLE dbos.durable_object_state (
    application_name text NOT NULL,
    object_name text NOT NULL,
    object_id text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.event_dispatch_kv (
    service_name text NOT NULL,
    workflow_fn_name text NOT NULL,
    key text NOT NULL,
    value text,
    update_seq numeric(38,0),
    update_time numeric(38,15)
);
CREATE TABLE dbos.external_objects (
    object_key text NOT NULL,
    store_id text NOT NULL,
    workflow_uuid text NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE dbos.notifications (
    message_uuid text DEFAULT gen_random_uuid() NOT NULL,
    destination_uuid text NOT NULL,
    topic text,
    message text NOT NULL,
    created_at_epoch_ms bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    serialization text,
    consumed boolean DEFAULT false NOT NULL,
    consumed_by_function_id integer
);
CREATE TABLE dbos.operation_outputs (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    function_name text DEFAULT ''::text NOT NULL,
    output text,
    error text,
    child_workflow_id text,
    started_at_epoch_ms bigint,
    completed_at_epoch_ms bigint,
    serialization text,
    application_name text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.queues (
    queue_id text DEFAULT (gen_random_uuid())::text NOT NULL,
    name text NOT NULL,
    concurrency integer,
    worker_concurrency integer,
    rate_limit_max integer,
    rate_limit_period_sec double precision,
    priority_enabled boolean DEFAULT false NOT NULL,
    partition_queue boolean DEFAULT false NOT NULL,
    polling_interval_sec double precision DEFAULT 1.0 NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text,
    partition_concurrency integer,
    partition_worker_concurrency integer,
    partition_rate_limit_max integer,
    partition_rate_limit_period_sec double precision
);
CREATE TABLE dbos.streams (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    "offset" integer NOT NULL,
    function_id integer DEFAULT 0 NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events_history (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_input (
    workflow_uuid text NOT NULL,
    inputs text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_output (
    workflow_uuid text NOT NULL,
    output text,
    error text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_schedules (
    schedule_id text NOT NULL,
    schedule_name text NOT NULL,
    workflow_name text NOT NULL,
    workflow_class_name text,
    schedule text NOT NULL,
    status text DEFAULT 'ACTIVE'::text NOT NULL,
    context text NOT NULL,
    last_fired_at text,
    automatic_backfill boolean DEFAULT false NOT NULL,
    cron_timezone text,
    queue_name text,
    application_name text,
    object_name text,
    object_id text,
    queue_partition_key text
);
CREATE TABLE dbos.workflow_status (
    workflow_uuid text NOT NULL,
    status text,
    name text,
    authenticated_user text,
    assumed_role text,
    authenticated_roles text,
    request text,
    output text,
    error text,
    executor_id text,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    application_version text,
    application_id text,
    class_name character varying(255) DEFAULT NULL::character varying,
    config_name character varying(255) DEFAULT NULL::character varying,
    recovery_attempts bigint DEFAULT 0,
    queue_name text,
    workflow_timeout_ms bigint,
    workflow_deadline_epoch_ms bigint,
    inputs text,
    started_at_epoch_ms bigint,
    deduplication_id text,
    priority integer DEFAULT 0 NOT NULL,
    queue_partition_key text,
    forked_from text,
    owner_xid text,
    parent_workflow_id text,
    serialization text,
    delay_until_epoch_ms bigint,
    was_forked_from boolean DEFAULT false NOT NULL,
    rate_limited boolean DEFAULT false NOT NULL,
    completed_at bigint,
    attributes jsonb,
    schedule_name text,
    debounce_deadline_epoch_ms bigint,
    is_debounced boolean DEFAULT false NOT NULL,
    application_name text,
    creator_xid text,
    suspend_key text,
    archive_pending boolean,
    result_waiter_ids text[],
    object_name text,
    object_id text
);
CREATE TABLE public.quantsat_blobs_v2 (
    owner text NOT NULL,
    digest character varying(64) NOT NULL,
    size bigint NOT NULL,
    used_at double precision NOT NULL
);
CREATE TABLE public.quantsat_jobs_v2 (
    id text NOT NULL,
    owner text NOT NULL,
    run text NOT NULL,
    turn integer NOT NULL,
    model_name text,
    created_at double precision NOT NULL,
    cancelled boolean NOT NULL
);
CREATE TABLE public.quantsat_workers_v2 (
    name text NOT NULL,
    alive_until double precision NOT NULL
);
INSERT INTO dbos.application_versions VALUES ('c09d5172-5829-40fb-a78e-502b1fd1ea0e', '1', 1798902801747, 1798902801747, 'quantsat');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.queues VALUES ('76a99b74-0b67-4003-b58d-7ff013f33573', 'jobs', NULL, 1, NULL, NULL, true, false, 0.25, 1798902801811, 1798902801797, 'quantsat', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('quantization-97d3e952cf85ee311906235bab2025bd-1', '{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\",\"options\":{\"pin\":[\"fc1=float\"],\"explain\":true}}"]}', 1798902815383);
INSERT INTO dbos.workflow_input VALUES ('quantization-a52e277af151eeb91b612e6979bba06a-1', '{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\",\"options\":{\"max_size\":\"0.01\"}}"]}', 1798902816120);
INSERT INTO dbos.workflow_input VALUES ('quantization-9a3b58af004293eb86d9e56d1bc8bd54-1', '{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\",\"options\":{\"min_sqnr\":10.0}}"]}', 1798902823741);
INSERT INTO dbos.workflow_input VALUES ('quantization-0b9623801d871694dbded10fe6a113d2-1', '{"namedArgs":{},"positionalArgs":["{\"model\":\"cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897\",\"samples\":\"276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529\"}"]}', 1798902823996);
INSERT INTO dbos.workflow_output VALUES ('quantization-97d3e952cf85ee311906235bab2025bd-1', '"{\"result\":{\"model\":\"e3e8f1f39ec63280deffd51999eaeda1424c3aab1e9701760cf0b64f8f27e721\",\"external_data\":{},\"timings\":{},\"report\":{\"model\":null,\"demands\":[],\"release\":\"0.1.0\",\"target\":\"onnxruntime\",\"objective\":\"balanced\",\"status\":\"optimal\",\"gap\":0.0,\"original_bytes\":7885,\"bytes\":3284,\"size_ratio\":0.4164870006341154,\"speedup\":1.0000000020000002,\"speedup_measured\":false,\"predicted_speedup\":1.0000000020000002,\"sqnr_db\":28.899621273482055,\"unmeasured\":null,\"outputs\":[{\"name\":\"y1\",\"sqnr_db\":28.899621273482055}],\"calibration_samples\":12,\"held_out_samples\":4,\"activation_bytes\":384,\"layers\":[{\"name\":\"fc0\",\"op\":\"MatMul\",\"kernel\":\"float\",\"weights\":\"w5\",\"original_bytes\":6144,\"bytes\":1566,\"microseconds\":0.4671168,\"noise_share\":1.0,\"reason\":\"With the conversions that it needs, an integer kernel would be slower here.\"},{\"name\":\"act0\",\"op\":\"Relu\",\"kernel\":\"float\",\"weights\":null,\"original_bytes\":0,\"bytes\":0,\"microseconds\":0.0,\"noise_share\":0.0,\"reason\":\"No kernel applies: none of its operands can arrive quantized.\"},{\"name\":\"fc1\",\"op\":\"MatMul\",\"kernel\":\"float\",\"weights\":\"float\",\"original_bytes\":1536,\"bytes\":1536,\"microseconds\":0.3417792,\"noise_share\":0.0,\"reason\":\"The pin fc1=float keeps it float.\"},{\"name\":\"act1\",\"op\":\"Relu\",\"kernel\":\"float\",\"weights\":null,\"original_bytes\":0,\"bytes\":0,\"microseconds\":0.0,\"noise_share\":0.0,\"reason\":\"No kernel applies: none of its operands can arrive quantized.\"}],\"notes\":[\"Fidelity rests on only 16 distinct samples. Give 32 or more.\"],\"tradeoff\":{\"target\":\"onnxruntime\",\"by_size\":[{\"size_ratio\":0.3684210526315789,\"speedup\":1.0000000020000002,\"sqnr_db\":10.15985314133847},{\"size_ratio\":0.37247939124920737,\"speedup\":1.0000000020000002,\"sqnr_db\":16.37973671363144},{\"size_ratio\":0.3945466074825618,\"speedup\":0.4067138852061566,\"sqnr_db\":16.50263639939111},{\"size_ratio\":0.41712111604311986,\"speedup\":1.0000000020000002,\"sqnr_db\":22.849901617239446},{\"size_ratio\":0.4495878249841471,\"speedup\":1.0000000020000002,\"sqnr_db\":40.94811087550717},{\"size_ratio\":0.6121750158528853,\"speedup\":1.0000000020000002,\"sqnr_db\":74.26856671824852},{\"size_ratio\":0.9977171845275841,\"speedup\":1.0000000020000002,\"sqnr_db\":200.0}],\"by_speed\":[{\"size_ratio\":0.9977171845275841,\"speedup\":1.0000000020000002,\"sqnr_db\":200.0}]},\"graph\":{\"nodes\":[{\"id\":0,\"kind\":\"result\",\"label\":\"onnx.Constant result 0\\n%w0\\nfloat | w7 | f16 | w8 | w6 | w5 | w4 | w3\",\"op\":\"w0\",\"picked\":\"w5\"},{\"id\":1,\"kind\":\"result\",\"label\":\"onnx.Constant result 0\\n%w1\\nfloat | w7 | f16 | w8 | w6 | w5 | w4 | w3\",\"op\":\"w1\",\"picked\":\"float\"},{\"id\":2,\"kind\":\"result\",\"label\":\"argument\\n%x\\n[-5.31, 5.317]\\nfloat\",\"op\":null,\"picked\":\"float\"},{\"id\":3,\"kind\":\"result\",\"label\":\"onnx.MatMul result 0\\n%p0\\n[0, 5.572]\\nfloat\",\"op\":\"fc0\",\"picked\":\"float\"},{\"id\":4,\"kind\":\"result\",\"label\":\"onnx.Relu result 0\\n%y0\\n[0, 5.572]\\nfloat\",\"op\":\"act0\",\"picked\":\"float\"},{\"id\":5,\"kind\":\"result\",\"label\":\"onnx.MatMul result 0\\n%p1\\nfloat\",\"op\":\"fc1\",\"picked\":\"float\"},{\"id\":6,\"kind\":\"result\",\"label\":\"onnx.Relu result 0\\n%y1\\nfloat\",\"op\":\"act1\",\"picked\":\"float\"},{\"id\":7,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":8,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 0\\n%x\\n[-5.31, 5.317]\\nfloat | u8 | u8-dynamic | u8-smoothed\",\"op\":\"fc0\",\"picked\":\"float\"},{\"id\":9,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":10,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 1\\n%w0\\nfloat | w7\",\"op\":\"fc0\",\"picked\":\"float\"},{\"id\":11,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":12,\"kind\":\"operand\",\"label\":\"onnx.Relu operand 0\\n%p0\\n[0, 5.572]\\nfloat\",\"op\":\"act0\",\"picked\":\"float\"},{\"id\":13,\"kind\":\"constraint\",\"label\":\"coupling\",\"op\":null,\"picked\":null},{\"id\":14,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":15,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 0\\n%y0\\n[0, 5.572]\\nfloat | u8 | u8-dynamic | u8-smoothed\",\"op\":\"fc1\",\"picked\":\"float\"},{\"id\":16,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":17,\"kind\":\"operand\",\"label\":\"onnx.MatMul operand 1\\n%w1\\nfloat | w7\",\"op\":\"fc1\",\"picked\":\"float\"},{\"id\":18,\"kind\":\"constraint\",\"label\":\"use\",\"op\":null,\"picked\":null},{\"id\":19,\"kind\":\"operand\",\"label\":\"onnx.Relu operand 0\\n%p1\\nfloat\",\"op\":\"act1\",\"picked\":\"float\"},{\"id\":20,\"kind\":\"constraint\",\"label\":\"coupling\",\"op\":null,\"picked\":null}],\"edges\":[{\"source\":0,\"target\":9},{\"source\":1,\"target\":16},{\"source\":2,\"target\":7},{\"source\":3,\"target\":11},{\"source\":4,\"target\":14},{\"source\":5,\"target\":18},{\"source\":7,\"target\":8},{\"source\":9,\"target\":10},{\"source\":11,\"target\":12},{\"source\":12,\"target\":13},{\"source\":13,\"target\":4},{\"source\":14,\"target\":15},{\"source\":16,\"target\":17},{\"source\":18,\"target\":19},{\"source\":19,\"target\":20},{\"source\":20,\"target\":6}]}}},\"error\":null,\"blobs\":[\"e3e8f1f39ec63280deffd51999eaeda1424c3aab1e9701760cf0b64f8f27e721\"],\"code\":\"b168027638e36671309256bb1d0fed6c134e9791997a83b0ba9db11ff83cc17c\"}"', NULL, 1798902815988);
INSERT INTO dbos.workflow_output VALUES ('quantization-a52e277af151eeb91b612e6979bba06a-1', '"{\"result\":null,\"error\":{\"type\":\"urn:quantsat:conflict\",\"title\":\"The demands cannot all be met\",\"status\":422,\"detail\":\"max_size 0.01 cannot be met. With the other demands kept, the nearest that works is max_size 0.2361\",\"location\":null,\"conflict\":[\"max_size\"],\"nearest\":{\"max_size\":0.2361}},\"blobs\":[],\"code\":\"\"}"', NULL, 1798902816625);
INSERT INTO dbos.workflow_status VALUES ('quantization-97d3e952cf85ee311906235bab2025bd-1', 'SUCCESS', 'job', 'default', NULL, NULL, NULL, NULL, NULL, 'worker-0d457f6b', 1798902815382, 1798902815988, '1', NULL, NULL, NULL, 1, 'jobs', NULL, NULL, NULL, 1798902815411, NULL, 1, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798902815988, '{"step": "read", "progress": 0.0, "waiting_for": null}', NULL, NULL, false, 'quantsat', '8605c79e-0ce1-42d4-8adf-44ec2f0fb3f0', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('quantization-a52e277af151eeb91b612e6979bba06a-1', 'SUCCESS', 'job', 'default', NULL, NULL, NULL, NULL, NULL, 'worker-0d457f6b', 1798902816119, 1798902816625, '1', NULL, NULL, NULL, 1, 'jobs', NULL, NULL, NULL, 1798902816190, NULL, 2, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798902816625, '{"step": "verify", "progress": 0.85, "waiting_for": null}', NULL, NULL, false, 'quantsat', '74970998-c8df-4e82-a380-59aa1d8a06be', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('quantization-9a3b58af004293eb86d9e56d1bc8bd54-1', 'ENQUEUED', 'job', 'default', NULL, NULL, NULL, NULL, NULL, NULL, 1798902823739, 1798902823739, '1', NULL, NULL, NULL, 0, 'jobs', NULL, NULL, NULL, NULL, NULL, 3, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'quantsat', 'eeef46d9-e49b-4638-a11d-254869e64b61', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('quantization-0b9623801d871694dbded10fe6a113d2-1', 'ENQUEUED', 'job', 'team', NULL, NULL, NULL, NULL, NULL, NULL, 1798902823995, 1798902823995, '1', NULL, NULL, NULL, 0, 'jobs', NULL, NULL, NULL, NULL, NULL, 3, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'quantsat', '72a3fbb5-94c5-4de6-a7a6-d5116bb8cd1e', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quantsat_blobs_v2 VALUES ('default', 'e3e8f1f39ec63280deffd51999eaeda1424c3aab1e9701760cf0b64f8f27e721', 3284, 1798902815.9749603);
INSERT INTO public.quantsat_blobs_v2 VALUES ('default', '276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529', 2304, 1798902823.5441442);
INSERT INTO public.quantsat_blobs_v2 VALUES ('default', 'cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897', 7885, 1798902823.577228);
INSERT INTO public.quantsat_blobs_v2 VALUES ('team', '276bb0e5d7026cff0af8e5e225bba95cf43c08027a894b00906dd63c40ec5529', 2304, 1798902824.088164);
INSERT INTO public.quantsat_blobs_v2 VALUES ('team', 'cf086f5e80d4a9b34a924c4425f331d8d6c6f766ece077b911ca7c667da4d897', 7885, 1798902824.1059408);
INSERT INTO public.quantsat_jobs_v2 VALUES ('quantization-97d3e952cf85ee311906235bab2025bd-1', 'default', 'quantization-97d3e952cf85ee311906235bab2025bd-1', 1, NULL, 1798902815.383488, false);
INSERT INTO public.quantsat_jobs_v2 VALUES ('quantization-a52e277af151eeb91b612e6979bba06a-1', 'default', 'quantization-a52e277af151eeb91b612e6979bba06a-1', 2, NULL, 1798902816.119695, false);
INSERT INTO public.quantsat_jobs_v2 VALUES ('quantization-9a3b58af004293eb86d9e56d1bc8bd54-1', 'default', 'quantization-9a3b58af004293eb86d9e56d1bc8bd54-1', 3, NULL, 1798902823.7441223, false);
INSERT INTO public.quantsat_jobs_v2 VALUES ('quantization-0b9623801d871694dbded10fe6a113d2-1-b4400abb38fd', 'team', 'quantization-0b9623801d871694dbded10fe6a113d2-1', 3, NULL, 1798902824.1362507, false);
INSERT INTO public.quantsat_jobs_v2 VALUES ('quantization-0b9623801d871694dbded10fe6a113d2-1', 'team', 'quantization-0b9623801d871694dbded10fe6a113d2-1', 3, NULL, 1798902823.996717, true);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_pkey PRIMARY KEY (version_id);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_version_name_key UNIQUE (version_name);
ALTER TABLE ONLY dbos.dbos_migrations
    ADD CONSTRAINT dbos_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY dbos.durable_object_state
    ADD CONSTRAINT durable_object_state_pkey PRIMARY KEY (application_name, object_name, object_id, key);
ALTER TABLE ONLY dbos.event_dispatch_kv
    ADD CONSTRAINT event_dispatch_kv_pkey PRIMARY KEY (service_name, workflow_fn_name, key);
ALTER TABLE ONLY dbos.external_objects
    ADD CONSTRAINT external_objects_pkey PRIMARY KEY (store_id, object_key);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (message_uuid);
ALTER TABLE ONLY dbos.operation_outputs
    ADD CONSTRAINT operation_outputs_pkey PRIMARY KEY (workflow_uuid, function_id);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (queue_id);
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (workflow_uuid, key, "offset");
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_pkey PRIMARY KEY (workflow_uuid, function_id, key);
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_pkey PRIMARY KEY (workflow_uuid, key);
ALTER TABLE ONLY dbos.workflow_input
    ADD CONSTRAINT workflow_input_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_output
    ADD CONSTRAINT workflow_output_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_pkey PRIMARY KEY (schedule_id);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_schedule_name_key UNIQUE (schedule_name);
ALTER TABLE ONLY dbos.workflow_status
    ADD CONSTRAINT workflow_status_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY public.quantsat_blobs_v2
    ADD CONSTRAINT quantsat_blobs_v2_pkey PRIMARY KEY (owner, digest);
ALTER TABLE ONLY public.quantsat_jobs_v2
    ADD CONSTRAINT quantsat_jobs_v2_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quantsat_workers_v2
    ADD CONSTRAINT quantsat_workers_v2_pkey PRIMARY KEY (name);
CREATE INDEX idx_application_versions_owner_timestamp ON dbos.application_versions USING btree (application_name, version_timestamp DESC);
CREATE INDEX idx_application_versions_timestamp ON dbos.application_versions USING btree (version_timestamp DESC);
CREATE INDEX idx_external_objects_store_created_at ON dbos.external_objects USING btree (store_id, created_at);
CREATE INDEX idx_operation_outputs_completed_at_function_name_v2 ON dbos.operation_outputs USING btree (completed_at_epoch_ms, function_name) INCLUDE (application_name);
CREATE INDEX idx_operation_outputs_retention ON dbos.operation_outputs USING btree (retention_timestamp);
CREATE INDEX idx_workflow_input_retention ON dbos.workflow_input USING btree (retention_timestamp);
CREATE INDEX idx_workflow_output_retention ON dbos.workflow_output USING btree (retention_timestamp);
CREATE INDEX idx_workflow_status_archive_pending ON dbos.workflow_status USING btree (application_name, completed_at, workflow_uuid) WHERE (archive_pending IS TRUE);
CREATE INDEX idx_workflow_status_attributes ON dbos.workflow_status USING gin (attributes) WHERE (attributes IS NOT NULL);
CREATE INDEX idx_workflow_status_completed_at ON dbos.workflow_status USING btree (completed_at) WHERE (completed_at IS NOT NULL);
CREATE INDEX idx_workflow_status_deadline_v2 ON dbos.workflow_status USING btree (workflow_deadline_epoch_ms) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text, 'DELAYED'::text, 'SUSPENDED'::text])) AND (workflow_deadline_epoch_ms IS NOT NULL));
CREATE INDEX idx_workflow_status_delayed ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'DELAYED'::text);
CREATE INDEX idx_workflow_status_failed ON dbos.workflow_status USING btree (status, created_at) WHERE (status = ANY (ARRAY['ERROR'::text, 'CANCELLED'::text, 'MAX_RECOVERY_ATTEMPTS_EXCEEDED'::text]));
CREATE INDEX idx_workflow_status_forked_from ON dbos.workflow_status USING btree (forked_from) WHERE (forked_from IS NOT NULL);
CREATE INDEX idx_workflow_status_in_flight_v2 ON dbos.workflow_status USING btree (queue_name, status, priority, created_at) INCLUDE (application_name) WHERE (status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text]));
CREATE INDEX idx_workflow_status_object ON dbos.workflow_status USING btree (object_name, created_at) INCLUDE (application_name) WHERE (object_name IS NOT NULL);
CREATE INDEX idx_workflow_status_object_id ON dbos.workflow_status USING btree (object_id, created_at) INCLUDE (application_name) WHERE (object_id IS NOT NULL);
CREATE INDEX idx_workflow_status_parent_workflow_id ON dbos.workflow_status USING btree (parent_workflow_id) WHERE (parent_workflow_id IS NOT NULL);
CREATE INDEX idx_workflow_status_partition_dequeue_v3 ON dbos.workflow_status USING btree (queue_name, status, queue_partition_key, priority, created_at, workflow_uuid) INCLUDE (application_name) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text])) AND (queue_partition_key IS NOT NULL));
CREATE INDEX idx_workflow_status_pending ON dbos.workflow_status USING btree (created_at) WHERE (status = 'PENDING'::text);
CREATE INDEX idx_workflow_status_rate_limited ON dbos.workflow_status USING btree (queue_name, started_at_epoch_ms) WHERE (rate_limited = true);
CREATE INDEX idx_workflow_status_schedule_name ON dbos.workflow_status USING btree (schedule_name) WHERE (schedule_name IS NOT NULL);
CREATE INDEX idx_workflow_status_started_at ON dbos.workflow_status USING btree (started_at_epoch_ms) WHERE (started_at_epoch_ms IS NOT NULL);
CREATE INDEX idx_workflow_status_suspended ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'SUSPENDED'::text);
CREATE INDEX idx_workflow_topic ON dbos.notifications USING btree (destination_uuid, topic);
CREATE UNIQUE INDEX uq_application_versions_owner_version ON dbos.application_versions USING btree (application_name, version_name) WHERE (application_name IS NOT NULL);
CREATE UNIQUE INDEX uq_application_versions_unclaimed_version ON dbos.application_versions USING btree (version_name) WHERE (application_name IS NULL);
CREATE UNIQUE INDEX uq_workflow_status_dedup_id ON dbos.workflow_status USING btree (queue_name, deduplication_id) WHERE (deduplication_id IS NOT NULL);
CREATE INDEX workflow_status_created_at_index ON dbos.workflow_status USING btree (created_at);
CREATE INDEX ix_quantsat_jobs_v2_newest ON public.quantsat_jobs_v2 USING btree (owner, created_at);
CREATE INDEX ix_quantsat_jobs_v2_run ON public.quantsat_jobs_v2 USING btree (run);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
