PRAGMA application_id = 1382114149;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE configs (id INTEGER PRIMARY KEY, point TEXT NOT NULL);
INSERT INTO "configs" VALUES(0,'[4,3]');
INSERT INTO "configs" VALUES(1,'[6,1]');
INSERT INTO "configs" VALUES(2,'[8,1]');
INSERT INTO "configs" VALUES(3,'[2,1]');
INSERT INTO "configs" VALUES(4,'[5,3]');
INSERT INTO "configs" VALUES(5,'[5,2]');
INSERT INTO "configs" VALUES(6,'[2,2]');
INSERT INTO "configs" VALUES(7,'[7,2]');
INSERT INTO "configs" VALUES(8,'[5,5]');
INSERT INTO "configs" VALUES(9,'[6,4]');
INSERT INTO "configs" VALUES(10,'[6,2]');
INSERT INTO "configs" VALUES(11,'[8,6]');
INSERT INTO "configs" VALUES(12,'[9,5]');
INSERT INTO "configs" VALUES(13,'[8,8]');
INSERT INTO "configs" VALUES(14,'[3,2]');
INSERT INTO "configs" VALUES(15,'[7,1]');
INSERT INTO "configs" VALUES(16,'[8,4]');
INSERT INTO "configs" VALUES(17,'[9,8]');
INSERT INTO "configs" VALUES(18,'[6,6]');
INSERT INTO "configs" VALUES(19,'[4,4]');
INSERT INTO "configs" VALUES(20,'[3,3]');
INSERT INTO "configs" VALUES(21,'[5,1]');
INSERT INTO "configs" VALUES(22,'[4,1]');
INSERT INTO "configs" VALUES(23,'[4,2]');
INSERT INTO "configs" VALUES(24,'[3,1]');
INSERT INTO "configs" VALUES(25,'[5,4]');
CREATE TABLE decisions (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, json TEXT NOT NULL);
INSERT INTO "decisions" VALUES(0,'draw','[[4,3],[6,1],[8,1],[2,1]]');
INSERT INTO "decisions" VALUES(1,'draw','[[5,3],[5,2],[2,2],[7,2]]');
INSERT INTO "decisions" VALUES(2,'draw','[[5,5],[6,4],[6,2],[8,6]]');
INSERT INTO "decisions" VALUES(3,'draw','[[9,5],[8,8],[3,2],[7,1]]');
INSERT INTO "decisions" VALUES(4,'draw','[[8,4],[9,8],[6,6],[4,4]]');
INSERT INTO "decisions" VALUES(5,'screen','[[6,3,20,8],[6]]');
INSERT INTO "decisions" VALUES(6,'screen','[[21,22,3,23],[3]]');
INSERT INTO "decisions" VALUES(7,'screen','[[23,14,24,22],[14]]');
INSERT INTO "decisions" VALUES(8,'screen','[[22,23,0,20],[0]]');
INSERT INTO "decisions" VALUES(9,'screen','[[19,0,23,25],[0]]');
INSERT INTO "decisions" VALUES(10,'screen','[[24,20,22,21],[22]]');
INSERT INTO "decisions" VALUES(11,'screen','[[14,24,21,0],[22]]');
CREATE TABLE events (
    id INTEGER PRIMARY KEY, step INTEGER NOT NULL, kind TEXT NOT NULL, json TEXT NOT NULL
);
INSERT INTO "events" VALUES(0,0,'Phase','["Screening"]');
INSERT INTO "events" VALUES(1,8,'Leader','[6]');
INSERT INTO "events" VALUES(2,12,'Leader','[3]');
INSERT INTO "events" VALUES(3,16,'Leader','[14]');
INSERT INTO "events" VALUES(4,20,'Leader','[0]');
INSERT INTO "events" VALUES(5,28,'Leader','[22]');
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "facts" VALUES('space','[{"name": "n", "kind": "Integer", "when": null, "low": 2, "high": 9, "log": false}, {"name": "k", "kind": "Integer", "when": null, "low": 1, "high": "n", "log": false}]');
INSERT INTO "facts" VALUES('forbidden','[]');
INSERT INTO "facts" VALUES('instances','["1", "2", "3", "4"]');
INSERT INTO "facts" VALUES('train','4');
INSERT INTO "facts" VALUES('maximize','false');
INSERT INTO "facts" VALUES('deterministic','false');
INSERT INTO "facts" VALUES('timeout','null');
INSERT INTO "facts" VALUES('objective','null');
INSERT INTO "facts" VALUES('source','"scenario.txt"');
INSERT INTO "facts" VALUES('switched','null');
INSERT INTO "facts" VALUES('seed','1');
INSERT INTO "facts" VALUES('fingerprint','{"the space": "cb1b1280bf64a7e588d9", "the parameters": "2c9e3c98e92d1606bc15", "the forbidden combinations": "e75dbbdc109545805104", "the default": "1a3c19f1578056eeee82", "the initial configurations": "e75dbbdc109545805104", "the method": "6e5d0b25982fd58b3b73", "the seed": "1", "the number of instances": "4 + 0", "the objective": "baa09d3c796991a49f9e", "the time limit": "1a3c19f1578056eeee82", "the training instances": "c07c4ada38b0927d3881", "the test instances": "e75dbbdc109545805104", "the target": "abc63cd2e46fbee2f669"}');
INSERT INTO "facts" VALUES('kept','[]');
INSERT INTO "facts" VALUES('unit','"runs"');
INSERT INTO "facts" VALUES('width','16');
INSERT INTO "facts" VALUES('budgets','[80]');
INSERT INTO "facts" VALUES('result','null');
INSERT INTO "facts" VALUES('default','null');
INSERT INTO "facts" VALUES('method','"ScreenAndRace"');
INSERT INTO "facts" VALUES('sittings','[{"date": "2027-01-08T15:47:44+00:00", "versions": {"python": "3.11.7", "racing": "0.1.0", "numpy": "2.4.6", "scipy": "1.17.1", "optuna": "5.1.0", "numba": "0.68.1", "ray": "2.61.0"}, "workers": 1, "seconds": 0.32371051700010867}]');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,  -- in the order of finishing
    config INTEGER NOT NULL, instance INTEGER NOT NULL, seed INTEGER NOT NULL, bound REAL,
    status TEXT NOT NULL, cost REAL, time REAL NOT NULL, message TEXT NOT NULL,
    elapsed REAL NOT NULL,
    step INTEGER  -- in the order of use by the method; NULL for test runs and unused ones
);
INSERT INTO "runs" VALUES(0,0,3,868362137,NULL,'ok',12.0,0.001014,'',1.74175000029208604246e-03,1);
INSERT INTO "runs" VALUES(1,1,0,307780137,NULL,'ok',5.0,0.000869,'',5.70501899983355542644e-03,2);
INSERT INTO "runs" VALUES(2,2,1,772610803,NULL,'failed',9e999,8.62999999999999943371e-04,'stdout: Inf
command: target-runner 3 2 772610803 2 8 1
folder: .
The runner rejected the configuration with Inf.',1.62648500008799601346e-03,3);
INSERT INTO "runs" VALUES(3,3,2,1024126034,NULL,'ok',15.0,7.2799999999999991454e-04,'',0.00601281499984907,4);
INSERT INTO "runs" VALUES(4,4,3,868362137,NULL,'ok',16.0,0.000775,'',3.5617160001493175514e-03,5);
INSERT INTO "runs" VALUES(5,5,0,307780137,NULL,'ok',3.0,9.51999999999999938285e-04,'',7.95026099967799382284e-03,6);
INSERT INTO "runs" VALUES(6,6,1,772610803,NULL,'ok',12.0,9.60999999999999940207e-04,'',4.01713900009781355038e-03,7);
INSERT INTO "runs" VALUES(7,7,2,1024126034,NULL,'ok',33.0,0.000856,'',0.00363210799969238,8);
INSERT INTO "runs" VALUES(8,8,3,868362137,NULL,'ok',24.0,0.001113,'',0.00587081899993791,9);
INSERT INTO "runs" VALUES(9,9,0,307780137,NULL,'ok',8.0,0.000757,'',6.21874999978899722918e-03,10);
INSERT INTO "runs" VALUES(10,10,1,772610803,NULL,'ok',12.0,0.000758,'',1.12272099977417383342e-03,11);
INSERT INTO "runs" VALUES(11,11,2,1024126034,NULL,'failed',9e999,0.000707,'stdout: Inf
command: target-runner 12 3 1024126034 3 8 6
folder: .
The runner rejected the configuration with Inf.',6.68305899944243719801e-03,12);
INSERT INTO "runs" VALUES(12,12,3,868362137,NULL,'failed',9e999,0.001181,'stdout: Inf
command: target-runner 13 4 868362137 4 9 5
folder: .
The runner rejected the configuration with Inf.',8.57655300023907329887e-03,13);
INSERT INTO "runs" VALUES(13,13,0,307780137,NULL,'failed',9e999,0.00067,'stdout: Inf
command: target-runner 14 1 307780137 1 8 8
folder: .
The runner rejected the configuration with Inf.',4.36169500062533188611e-03,14);
INSERT INTO "runs" VALUES(14,14,1,772610803,NULL,'ok',6.0,0.000695,'',3.71209799959615338593e-03,15);
INSERT INTO "runs" VALUES(15,15,2,1024126034,NULL,'ok',30.0,7.2799999999999991454e-04,'',1.07249700067768571898e-03,16);
INSERT INTO "runs" VALUES(16,16,3,868362137,NULL,'failed',9e999,9.02999999999999939867e-04,'stdout: Inf
command: target-runner 17 4 868362137 4 8 4
folder: .
The runner rejected the configuration with Inf.',7.26160200065351091325e-03,17);
INSERT INTO "runs" VALUES(17,17,0,307780137,NULL,'failed',9e999,0.000677,'stdout: Inf
command: target-runner 18 1 307780137 1 9 8
folder: .
The runner rejected the configuration with Inf.',2.93498399969394085928e-03,18);
INSERT INTO "runs" VALUES(18,18,1,772610803,NULL,'ok',20.0,6.5699999999999992347e-04,'',2.8226430003996938467e-03,19);
INSERT INTO "runs" VALUES(19,19,2,1024126034,NULL,'ok',12.0,0.000979,'',5.5935099999260273762e-03,20);
INSERT INTO "runs" VALUES(20,6,3,868362137,NULL,'ok',24.0,0.000954,'',4.93209199976263334974e-03,21);
INSERT INTO "runs" VALUES(21,3,0,307780137,NULL,'ok',5.0,0.000806,'',3.27242599996679928153e-03,22);
INSERT INTO "runs" VALUES(22,20,1,772610803,NULL,'ok',8.0,0.001179,'',0.0046779760004938,23);
INSERT INTO "runs" VALUES(23,8,2,1024126034,NULL,'ok',18.0,0.000837,'',7.17675299983966397121e-03,24);
INSERT INTO "runs" VALUES(24,21,3,868362137,NULL,'ok',8.0,0.000838,'',7.93734699982451274991e-03,25);
INSERT INTO "runs" VALUES(25,22,0,307780137,NULL,'ok',1.0,0.000785,'',1.23725600042234873399e-03,26);
INSERT INTO "runs" VALUES(26,3,1,772610803,NULL,'ok',10.0,0.000701,'',2.5422490007258602418e-03,27);
INSERT INTO "runs" VALUES(27,23,2,1024126034,NULL,'ok',6.0,0.000699,'',4.01956299992889398708e-03,28);
INSERT INTO "runs" VALUES(28,23,3,868362137,NULL,'ok',8.0,8.97999999999999926753e-04,'',3.64990199977910378947e-03,29);
INSERT INTO "runs" VALUES(29,14,0,307780137,NULL,'ok',3.0,8.79999999999999922908e-04,'',0.00844600900018122,30);
INSERT INTO "runs" VALUES(30,24,1,772610803,NULL,'ok',4.0,8.48999999999999928335e-04,'',1.14524269993125926703e-02,31);
INSERT INTO "runs" VALUES(31,22,2,1024126034,NULL,'ok',3.0,0.00083,'',3.70994399963819887489e-03,32);
INSERT INTO "runs" VALUES(32,22,3,868362137,NULL,'ok',4.0,9.33999999999999934441e-04,'',0.00395495300017501,33);
INSERT INTO "runs" VALUES(33,23,0,307780137,NULL,'ok',2.0,0.001099,'',1.69474730000729323364e-02,34);
INSERT INTO "runs" VALUES(34,0,1,772610803,NULL,'ok',6.0,0.000807,'',3.94699800017406232655e-03,35);
INSERT INTO "runs" VALUES(35,20,2,1024126034,NULL,'ok',12.0,0.000837,'',1.24863699966226704418e-03,NULL);
COMMIT;
