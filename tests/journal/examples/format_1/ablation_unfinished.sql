PRAGMA application_id = 1382114149;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE configs (id INTEGER PRIMARY KEY, point TEXT NOT NULL);
INSERT INTO "configs" VALUES(0,'[0.8,1,0.5]');
INSERT INTO "configs" VALUES(1,'[0.29913,1,0.5]');
INSERT INTO "configs" VALUES(2,'[0.8,0,null]');
CREATE TABLE decisions (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, step INTEGER NOT NULL, kind TEXT NOT NULL, json TEXT NOT NULL
);
INSERT INTO "events" VALUES(0,0,'Leader','[0]');
INSERT INTO "events" VALUES(1,0,'Phase','["Step 1: 2 to try"]');
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "facts" VALUES('space','[{"name": "x", "kind": "Real", "when": null, "low": 0.0, "high": 1.0, "log": false}, {"name": "rule", "kind": "Choice", "when": null, "values": ["a", "b"]}, {"name": "y", "kind": "Real", "when": "rule == ''b''", "low": 0.0, "high": 1.0, "log": false}]');
INSERT INTO "facts" VALUES('forbidden','[]');
INSERT INTO "facts" VALUES('instances','["1", "2", "3", "4", "5", "6", "7", "8"]');
INSERT INTO "facts" VALUES('train','8');
INSERT INTO "facts" VALUES('maximize','false');
INSERT INTO "facts" VALUES('deterministic','false');
INSERT INTO "facts" VALUES('timeout','null');
INSERT INTO "facts" VALUES('objective','null');
INSERT INTO "facts" VALUES('source','"study.py"');
INSERT INTO "facts" VALUES('switched','null');
INSERT INTO "facts" VALUES('ablated','"test"');
INSERT INTO "facts" VALUES('seed','0');
INSERT INTO "facts" VALUES('fingerprint','{"the space": "c5b2d0b82741f8c63883", "the parameters": "1d1f7f29a846b3fae76d", "the forbidden combinations": "e75dbbdc109545805104", "the default": "2c1af3c10c5b94ae16b6", "the initial configurations": "e75dbbdc109545805104", "the method": "c9c1f53b66187f513097", "the seed": "0", "the number of instances": "8 + 0", "the objective": "baa09d3c796991a49f9e", "the time limit": "1a3c19f1578056eeee82", "the training instances": "3e408290ed75012ac1fb", "the test instances": "e75dbbdc109545805104", "the target": "bbb17ff8c41a1c44bb85", "the study file": "502e53e1312182ee8593"}');
INSERT INTO "facts" VALUES('kept','[]');
INSERT INTO "facts" VALUES('unit','"runs"');
INSERT INTO "facts" VALUES('width','16');
INSERT INTO "facts" VALUES('budgets','[16]');
INSERT INTO "facts" VALUES('result','null');
INSERT INTO "facts" VALUES('default','0');
INSERT INTO "facts" VALUES('method','"Walk"');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,  -- in the order of finishing
    config INTEGER NOT NULL, instance INTEGER NOT NULL, seed INTEGER NOT NULL, bound REAL,
    status TEXT NOT NULL, cost REAL, time REAL NOT NULL, message TEXT NOT NULL,
    elapsed REAL NOT NULL,
    step INTEGER  -- in the order of use by the method; NULL for test runs and unused ones
);
INSERT INTO "runs" VALUES(0,0,6,1252329079,NULL,'ok',7.01,4.84000065625878050923e-06,'',4.84000065625878050923e-06,1);
INSERT INTO "runs" VALUES(1,1,6,1252329079,NULL,'ok',3.51608999999999927155e+00,1.79300059244269505143e-06,'',1.79300059244269505143e-06,2);
INSERT INTO "runs" VALUES(2,2,6,1252329079,NULL,'ok',3.51,1.63299955602269619703e-06,'',1.63299955602269619703e-06,3);
INSERT INTO "runs" VALUES(3,0,6,1539905189,NULL,'ok',7.04,1.45300055010011419653e-06,'',1.45300055010011419653e-06,4);
INSERT INTO "runs" VALUES(4,1,6,1539905189,NULL,'ok',3.54608999999999952024e+00,1.20200002129422500729e-06,'',1.20200002129422500729e-06,5);
INSERT INTO "runs" VALUES(5,2,6,1539905189,NULL,'ok',3.54,1.49300012708408758044e-06,'',1.49300012708408758044e-06,6);
INSERT INTO "runs" VALUES(6,0,7,1099965299,NULL,'ok',8.06,1.41199961944948881864e-06,'',1.41199961944948881864e-06,NULL);
COMMIT;
