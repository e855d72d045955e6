PRAGMA application_id = 1382114149;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE configs (id INTEGER PRIMARY KEY, point TEXT NOT NULL);
INSERT INTO "configs" VALUES(0,'[0.8,1,0.5]');
INSERT INTO "configs" VALUES(1,'[0.29913,1,0.5]');
INSERT INTO "configs" VALUES(2,'[0.8,0,null]');
INSERT INTO "configs" VALUES(3,'[0.29913,0,null]');
CREATE TABLE decisions (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, step INTEGER NOT NULL, kind TEXT NOT NULL, json TEXT NOT NULL
);
INSERT INTO "events" VALUES(0,0,'Leader','[0]');
INSERT INTO "events" VALUES(1,0,'Phase','["Step 1: 2 to try"]');
INSERT INTO "events" VALUES(2,12,'Leader','[2]');
INSERT INTO "events" VALUES(3,12,'Phase','["Step 2: 1 to try"]');
INSERT INTO "events" VALUES(4,16,'Leader','[3]');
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
INSERT INTO "facts" VALUES('default','0');
INSERT INTO "facts" VALUES('method','"Walk"');
INSERT INTO "facts" VALUES('result','{"survivors": [3, 2, 0], "validation": null}');
INSERT INTO "facts" VALUES('sittings','[{"date": "2027-01-08T15:49:50+00:00", "versions": {"python": "3.11.7", "racing": "0.1.0", "numpy": "2.4.6", "scipy": "1.17.1", "optuna": "5.1.0", "numba": "0.68.1", "ray": "2.61.0"}, "workers": 1, "seconds": 0.03016170599948964}]');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,  -- in the order of finishing
    config INTEGER NOT NULL, instance INTEGER NOT NULL, seed INTEGER NOT NULL, bound REAL,
    status TEXT NOT NULL, cost REAL, time REAL NOT NULL, message TEXT NOT NULL,
    elapsed REAL NOT NULL,
    step INTEGER  -- in the order of use by the method; NULL for test runs and unused ones
);
INSERT INTO "runs" VALUES(0,0,6,1252329079,NULL,'ok',7.01,5.12899987370474264025e-06,'',5.12899987370474264025e-06,1);
INSERT INTO "runs" VALUES(1,1,6,1252329079,NULL,'ok',3.51608999999999927155e+00,2.06400000024586915969e-06,'',2.06400000024586915969e-06,2);
INSERT INTO "runs" VALUES(2,2,6,1252329079,NULL,'ok',3.51,1.48300023283809423446e-06,'',1.48300023283809423446e-06,3);
INSERT INTO "runs" VALUES(3,0,6,1539905189,NULL,'ok',7.04,1.37200004246551543474e-06,'',1.37200004246551543474e-06,4);
INSERT INTO "runs" VALUES(4,1,6,1539905189,NULL,'ok',3.54608999999999952024e+00,1.1020001693395897746e-06,'',1.1020001693395897746e-06,5);
INSERT INTO "runs" VALUES(5,2,6,1539905189,NULL,'ok',3.54,1.27200019051088020205e-06,'',1.27200019051088020205e-06,6);
INSERT INTO "runs" VALUES(6,0,7,1099965299,NULL,'ok',8.06,1.19299966172548010945e-06,'',1.19299966172548010945e-06,7);
INSERT INTO "runs" VALUES(7,1,7,1099965299,NULL,'ok',4.0669599999999990203e+00,2.264000613649841398e-06,'',2.264000613649841398e-06,8);
INSERT INTO "runs" VALUES(8,2,7,1099965299,NULL,'ok',4.06,1.35299978865077719092e-06,'',1.35299978865077719092e-06,9);
INSERT INTO "runs" VALUES(9,0,7,2090645775,NULL,'ok',8.01,1.24199959827819839119e-06,'',1.24199959827819839119e-06,10);
INSERT INTO "runs" VALUES(10,1,7,2090645775,NULL,'ok',4.01695999999999919793e+00,1.25299993669614195823e-06,'',1.25299993669614195823e-06,11);
INSERT INTO "runs" VALUES(11,2,7,2090645775,NULL,'ok',4.01,9.71999725152272731065e-07,'',9.71999725152272731065e-07,12);
INSERT INTO "runs" VALUES(12,3,6,1252329079,NULL,'ok',1.60899999999998752353e-02,1.72300042322603985667e-06,'',1.72300042322603985667e-06,13);
INSERT INTO "runs" VALUES(13,3,6,1539905189,NULL,'ok',4.60899999999998741251e-02,1.16199953481554985046e-06,'',1.16199953481554985046e-06,14);
INSERT INTO "runs" VALUES(14,3,7,1099965299,NULL,'ok',6.69599999999998529709e-02,1.0620005923556163907e-06,'',1.0620005923556163907e-06,15);
INSERT INTO "runs" VALUES(15,3,7,2090645775,NULL,'ok',1.69599999999998571342e-02,9.71000190475024282932e-07,'',9.71000190475024282932e-07,16);
COMMIT;
