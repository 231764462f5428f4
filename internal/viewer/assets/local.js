// The page that `padlock open` serves: the board at board/, and a task or a link at work/ID.

import { showBoard } from "./board.js";
import { showFailure } from "./errors.js";
import { showWork } from "./work.js";

const [kind, id] = location.pathname.split("/").slice(-2);
(kind === "board" ? showBoard() : showWork(id)).catch(showFailure);
