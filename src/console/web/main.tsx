import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/form.css';
import './styles/timeline.css';
import './styles/value.css';
import './styles/views.css';
import './styles/phone.css';
import { createRoot } from 'react-dom/client';
import { App } from './shell/app.js';
import { ignoreRepeats } from './shell/once.js';
import { takeTokenFromUrl } from './shell/server.js';
import { followTheme } from './shell/theme.js';

takeTokenFromUrl();
followTheme();
ignoreRepeats();
createRoot(document.getElementById('console') as HTMLElement).render(<App />);
