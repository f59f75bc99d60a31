import { normalUri, UriTemplate } from './uri-template.js';

it.each([
  ['x://list{?page}', 'x://list', {}],
  ['x://list{?page,size}', 'x://list?size=5&page=2', { page: '2', size: '5' }],
  ['x://list{?page}{&size}', 'x://list?size=5', { size: '5' }],
  ['x://list?all=1{&size}', 'x://list?all=1&size=', { size: '' }],
  ['x://list{?tag*}', 'x://list?tag=a&tag=b%2Cc', { tag: ['a', 'b,c'] }],
  ['x://list{?q}', 'x://list?q=a+b%20c=d', { q: 'a+b c=d' }],
  ['x://list{?page}', 'x://list?other=1', undefined],
  ['x://orders/{id}{?view}', 'x://orders/A%2F1?view=short', { id: 'A/1', view: 'short' }],
  ['x://orders/{id}', 'x://orders/a,b', { id: 'a,b' }],
  ['x://orders/{id}', 'x://orders/a/b', undefined],
  ['x://orders/{id}', 'x://orders/', undefined],
  ['x://{a,b}', 'x://1,2', { a: '1', b: '2' }],
  ['x://{+path}{?at}{#part}', 'x://a/b.txt?at=1#top', { path: 'a/b.txt', at: '1', part: 'top' }],
  ['x://files{/path*}', 'x://files/a/b', { path: ['a', 'b'] }],
  ['x://files{/a,b}', 'x://files/1', { a: '1' }],
  ['x://files{/a}', 'x://files/1/2', undefined],
  ['x://{name}{.format}', 'x://report.json', { name: 'report', format: 'json' }],
  ['x://map{;lat,long}', 'x://map;long=2;lat', { lat: '', long: '2' }],
  ['x://café/{id:3}', 'X://caf%c3%a9/%7Eé', { id: '~é' }],
])('%s reads %s', (template, uri, variables) => {
  expect(new UriTemplate(template).match(normalUri(uri))).toEqual(variables);
});

it.each(['x://{', 'x://{}', 'x://{a b}', 'x://{=a}'])('refuses %s', (template) => {
  expect(() => new UriTemplate(template)).toThrow();
});
