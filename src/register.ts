// `node --import openenv-nest/register` lets any program, such as a test, import a decorated TypeScript file.
import './world/clock/stand-ins.js';
import { enableTypeScript } from './assembly/load-environment.js';

enableTypeScript();
